(** A whole life, computed on the machine that runs the extracted programs: a sandbox is loaded,
    launched and run, makes a request, reads its reply, and is destroyed. *)

From Coq Require Import String.
From Amphibox.Proofs Require Export Examples.Scripts.

Definition program_frame := 20.
Definition buffer := address_of 21 0.
Definition sandbox := domain_space 0.

(** The OS loads a frame with 42 at offset 5, and the sandbox sends that byte from slot 7. *)
Definition up_to_the_request : list action :=
  poke os_space (address_of program_frame 5) (address_of program_frame 5) 42 ++
  vmmcall "create" [0; kind_program; 0] 3 ++
  vmmcall "load" [0; 0; program_frame] 9 ++
  vmmcall "launch" [0; 0; 1] 4 ++
  vmmcall "run" [0; 0; buffer; 4096] 1 ++
  vmmcall "request" [7; 5; 1; 1] 2.

(** The OS answers 43, and the sandbox reads it. *)
Definition up_to_the_reply : list action :=
  poke os_space buffer buffer 43 ++
  vmmcall "reply" [0; 7; buffer; 1] 1 ++
  vmmcall "run" [0; 0; buffer; 4096] 1 ++
  peek sandbox 5 (address_of program_frame 5).

(** The OS takes the frame back, and reads the same byte. *)
Definition up_to_the_end : list action :=
  interrupted ++
  vmmcall "stop" [0] 0 ++
  vmmcall "reclaim" [0; 0] 8 ++
  vmmcall "destroy" [0] 18 ++
  peek os_space (address_of program_frame 5) (address_of program_frame 5).

Definition register (m : machine memory) (number : Z) : Z := live (hw m) (Cpu 0) number.

Theorem a_whole_run :
  let sys := amphibox small true in
  let first := first_machine small (encode small (first_state small)) in
  starts sys first /\
  passes sys first up_to_the_request (fun m =>
    (register m rdi =? exit_request) && (register m rsi =? 7) && (ram (hw m) buffer =? 42) &&
    owned (hw m) program_frame (Private 0) &&
    passes sys m up_to_the_reply (fun m =>
      (register m scratch =? 43) &&
      passes sys m up_to_the_end (fun m =>
        (register m scratch =? 0) && owned (hw m) program_frame Os && in_phase (book m) 0 Free)))
  = true.
Proof. split; [exact (amphibox_starts small true small_accepted) | now vm_compute]. Qed.
