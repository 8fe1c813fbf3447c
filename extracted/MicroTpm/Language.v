(** The embedded language in the dialect of the micro-TPM. *)

From Amphibox.Extracted Require Export Language.Dialect MicroTpm.Arrays.
From Amphibox.Extracted Require Language.Semantics.

Include Syntax.Syntax Arrays.
Include Semantics.Semantics Arrays.
