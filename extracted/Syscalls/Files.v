(** The files that are printed from the system-call table: a path in the repository, and lines. *)

From Amphibox.Extracted.Syscalls Require Import Words PrintC PrintManual PrintTrace.
#[local] Open Scope string_scope.

Definition files : list (string * list string) :=
  [ ("extracted/c/syscall_table.h", header);
    ("extracted/c/syscall_table.c", source);
    ("extracted/c/orders.h", orders_header);
    ("extracted/c/trace_table.c", decoder);
    ("docs/syscalls.md", manual) ].
