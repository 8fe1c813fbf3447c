(** What a hypercall does to the machine. The monitor chooses a list of effects from its own
    state and the call's arguments; it never reads a guest's memory. [Machine.Effects] gives each
    effect its meaning, which is the contract that the hand-written glue must keep. *)

From Amphibox.Spec Require Export Monitor.State.

(** Addresses are physical. The first two effects are the monitor's own stores; the glue
    performs the others. *)
Inductive effect :=
| SetOwner (frame : Z) (o : owner)
| WriteEntry (table index word : Z)
| Flush (space : Z)
| Zero (frame : Z)
| Copy (destination source length : Z)
| HashStart (d : Z)
| HashWord (d word : Z)
| HashFrame (d frame : Z)
| WipeVcpu (d v : Z)
| StartVcpu (d v entry : Z)
| Inject (d v vector : Z)
| Enter (d v space root : Z)
| Leave (reason first second third : Z)
| Send (d channel address length : Z)
| Receive (d channel address capacity : Z)
| Answer (d v word : Z).

(** A hypercall checks everything and then commits, so a refusal has no state and no effect. *)
Inductive outcome :=
| Refused (e : error)
| Done (next : state) (effects : list effect).

Definition status_of (o : outcome) : Z :=
  match o with Refused e => error_code e | Done _ _ => status_ok end.

Definition state_after (s : state) (o : outcome) : state :=
  match o with Refused _ => s | Done next _ => next end.

Definition effects_of (o : outcome) : list effect :=
  match o with Refused _ => [] | Done _ effects => effects end.

Notation "'require' test 'else' e ;; rest" := (if test then rest else Refused e)
  (at level 200, test at level 100, e at level 0, rest at level 200, only parsing).

Notation "'obtain' x 'from' value 'else' e ;; rest" :=
  (match value with Some x => rest | None => Refused e end)
  (at level 200, x name, value at level 100, e at level 0, rest at level 200, only parsing).
