(** What a domain's measurement says about it. *)

From Amphibox.Spec Require Export Machine.Steps.

Section Measurement.
  Context {tables : Type}.

  (** Launched, and not yet run. *)
  Definition at_start (m : machine tables) (d : Z) : Prop :=
    lock m = None /\ in_phase (book m) d Ready = true.

  (** The byte that the domain finds at a guest-physical address, through the real tables. *)
  Definition byte_seen (p : platform) (m : machine tables) (d address : Z) : option Z :=
    option_map (ram (hw m)) (translate p (hw m) (domain_space d) address).

  (** A jail's memory is the OS's, and is not measured. *)
  Definition same_start p1 (m1 : machine tables) d1 p2 (m2 : machine tables) d2 : Prop :=
    let one := domain_of (book m1) d1 in
    let two := domain_of (book m2) d2 in
    kind_of one = kind_of two /\ debug_of one = debug_of two /\ vcpus_of one = vcpus_of two /\
    (forall v file, has_registers (hw m1) (Vcpu d1 v) file <->
                    has_registers (hw m2) (Vcpu d2 v) file) /\
    (forall v, deadline (book m1) d1 v = deadline (book m2) d2 v) /\
    (forall slot, request_at (book m1) d1 slot = request_at (book m2) d2 slot) /\
    (is_jail (book m1) d1 = false ->
     forall address, byte_seen p1 m1 d1 address = byte_seen p2 m2 d2 address).

  (** For any hash function, and for domains on two different machines. If their starts differ,
      the two strings of bytes that were hashed are themselves a collision. *)
  Definition measurements_bind (sys1 sys2 : system tables) : Prop :=
    forall (digest : Type) (hash : list Z -> digest) m1 d1 m2 d2,
    reachable sys1 m1 -> reachable sys2 m2 -> at_start m1 d1 -> at_start m2 d2 ->
    let input1 := measured (hw m1) d1 in
    let input2 := measured (hw m2) d2 in
    hash input1 = hash input2 ->
    same_start (platform_of sys1) m1 d1 (platform_of sys2) m2 d2 \/
    (input1 <> input2 /\ hash input1 = hash input2).
End Measurement.
