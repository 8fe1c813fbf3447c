(** Every generated file, as a path and its lines. [make generate] extracts this list to OCaml,
    where write_files.ml writes it out. *)

From Coq Require Import String List.
From Amphibox.Extracted Require Marshaler.Files MicroTpm.Files Monitor.Files Monitor.Manual
  Routes.Files Syscalls.Files.

Definition generated_files : list (string * list string) :=
  Monitor.Files.files ++ Monitor.Manual.files ++ Marshaler.Files.files
  ++ MicroTpm.Files.files ++ Routes.Files.files ++ Syscalls.Files.files.
