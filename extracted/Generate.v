(** Every generated file, as a path and its lines. [make generate] extracts this list to OCaml,
    where write_files.ml writes it out. *)

From Coq Require Import String List.
From Amphibox.Extracted Require Monitor.Files Monitor.Manual Syscalls.Files.

Definition generated_files : list (string * list string) :=
  Monitor.Files.files ++ Monitor.Manual.files ++ Syscalls.Files.files.
