(** The one list of hypercalls. The C dispatcher, the headers, the reference page and the tests'
    generators all come from it. *)

From Coq Require Import String.
From Amphibox.Spec Require Export Monitor.Hypercalls.

(** What the glue knows when a guest executes VMMCALL. *)
Record call := {
  call_cpu : Z;
  call_privilege : Z;  (** the ring *)
  call_time : Z;
  call_number : Z;     (** RAX *)
  argument0 : Z;       (** RDI *)
  argument1 : Z;       (** RSI *)
  argument2 : Z;       (** RDX *)
  argument3 : Z        (** RCX *)
}.

Definition words_of_call (c : call) : list Z :=
  [call_cpu c; call_privilege c; call_time c; call_number c;
   argument0 c; argument1 c; argument2 c; argument3 c].

(** The guest chooses every word but the CPU's number and the time. *)
Definition call_of_words (c : call) : Prop :=
  call_cpu c < cpu_count /\ Forall is_word (words_of_call c).

(** What a parameter stands for. Tests draw their arguments by it. *)
Inductive sort :=
| DomainNumber | KindCode | Flag | PageNumber | FrameNumber | VcpuNumber | VcpuTotal | SlotNumber
| OsAddress | DomainAddress | EntryPoint | Length | Vector | Time | ChannelNumber | AnyWord.

Inductive behaviour :=
| ByOs (act : platform -> state -> call -> outcome)
| ByDomain (act : platform -> state -> call -> visit -> outcome).

Record hypercall := {
  number : Z;
  name : string;
  parameters : list (string * sort);
  behaviour_of : behaviour
}.

Definition yield_number := 13.

Local Open Scope string_scope.

Definition hypercalls : list hypercall := [
  {| number := 1; name := "create";
     parameters := [("domain", DomainNumber); ("kind", KindCode); ("debug", Flag)];
     behaviour_of := ByOs (fun _ s c => create s (argument0 c) (argument1 c) (argument2 c)) |};
  {| number := 2; name := "load";
     parameters := [("domain", DomainNumber); ("page", PageNumber); ("frame", FrameNumber)];
     behaviour_of := ByOs (fun p s c => load p s (argument0 c) (argument1 c) (argument2 c)) |};
  {| number := 3; name := "launch";
     parameters := [("domain", DomainNumber); ("entry", EntryPoint); ("vcpus", VcpuTotal)];
     behaviour_of := ByOs (fun _ s c => launch s (argument0 c) (argument1 c) (argument2 c)) |};
  {| number := 4; name := "grant";
     parameters := [("domain", DomainNumber); ("page", PageNumber); ("frame", FrameNumber)];
     behaviour_of := ByOs (fun p s c => grant p s (argument0 c) (argument1 c) (argument2 c)) |};
  {| number := 5; name := "lend";
     parameters := [("domain", DomainNumber); ("page", PageNumber); ("frame", FrameNumber)];
     behaviour_of := ByOs (fun p s c => lend p s (argument0 c) (argument1 c) (argument2 c)) |};
  {| number := 6; name := "run";
     parameters := [("domain", DomainNumber); ("vcpu", VcpuNumber); ("buffer", OsAddress);
                    ("size", Length)];
     behaviour_of := ByOs (fun p s c =>
       run p s (call_cpu c) (call_time c) (argument0 c) (argument1 c) (argument2 c)
           (argument3 c)) |};
  {| number := 7; name := "reply";
     parameters := [("domain", DomainNumber); ("slot", SlotNumber); ("source", OsAddress);
                    ("length", Length)];
     behaviour_of := ByOs (fun _ s c =>
       reply s (argument0 c) (argument1 c) (argument2 c) (argument3 c)) |};
  {| number := 8; name := "interrupt";
     parameters := [("domain", DomainNumber); ("vcpu", VcpuNumber); ("vector", Vector)];
     behaviour_of := ByOs (fun _ s c => interrupt s (argument0 c) (argument1 c) (argument2 c)) |};
  {| number := 9; name := "stop";
     parameters := [("domain", DomainNumber)];
     behaviour_of := ByOs (fun _ s c => stop s (argument0 c)) |};
  {| number := 10; name := "reclaim";
     parameters := [("domain", DomainNumber); ("page", PageNumber)];
     behaviour_of := ByOs (fun p s c => reclaim p s (argument0 c) (argument1 c)) |};
  {| number := 11; name := "destroy";
     parameters := [("domain", DomainNumber)];
     behaviour_of := ByOs (fun _ s c => destroy s (argument0 c)) |};
  {| number := 12; name := "request";
     parameters := [("slot", SlotNumber); ("address", DomainAddress); ("length", Length);
                    ("capacity", Length)];
     behaviour_of := ByDomain (fun _ s c stay =>
       request s (call_cpu c) stay (argument0 c) (argument1 c) (argument2 c) (argument3 c)) |};
  {| number := yield_number; name := "yield";
     parameters := [("code", AnyWord); ("detail", AnyWord)];
     behaviour_of := ByDomain (fun _ s c stay =>
       yield s (call_cpu c) stay (argument0 c) (argument1 c)) |};
  {| number := 14; name := "release";
     parameters := [("page", PageNumber)];
     behaviour_of := ByDomain (fun p s c stay => release p s (call_cpu c) stay (argument0 c)) |};
  {| number := 15; name := "set_timer";
     parameters := [("vcpu", VcpuNumber); ("deadline", Time)];
     behaviour_of := ByDomain (fun _ s c stay => set_timer s stay (argument0 c) (argument1 c)) |};
  {| number := 16; name := "flush";
     parameters := [];
     behaviour_of := ByDomain (fun _ s _ stay => flush s stay) |};
  {| number := 17; name := "exchange";
     parameters := [("channel", ChannelNumber); ("address", DomainAddress); ("length", Length);
                    ("capacity", Length)];
     behaviour_of := ByDomain (fun p s c stay =>
       exchange p s stay (argument0 c) (argument1 c) (argument2 c) (argument3 c)) |};
  {| number := 18; name := "answer";
     parameters := [("domain", DomainNumber); ("vcpu", VcpuNumber); ("word", AnyWord)];
     behaviour_of := ByOs (fun _ s c => answer_jail s (argument0 c) (argument1 c) (argument2 c)) |}
].

Local Close Scope string_scope.

Definition invoke (h : hypercall) (p : platform) (s : state) (c : call) : outcome :=
  match behaviour_of h, visit_of s (call_cpu c) with
  | ByOs act, None => act p s c
  | ByDomain act, Some stay => act p s c stay
  | _, _ => Refused WrongCaller
  end.

Definition dispatch (rows : list hypercall) (p : platform) (s : state) (c : call) : outcome :=
  require call_privilege c =? 0 else NotPrivileged;;
  obtain h from find (fun h => call_number c =? number h) rows else UnknownCall;;
  invoke h p s c.

(** The whole monitor: one step of its state machine. *)
Definition specification : platform -> state -> call -> outcome := dispatch hypercalls.
