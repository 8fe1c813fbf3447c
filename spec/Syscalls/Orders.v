(** What a host asks of a component. These forms run the other way from those of the table: the
    host is the caller, so a component's reply writes nothing of the host's but a declared output.

    A function's own signature needs no form. It may have more than six arguments, any result, and
    buffers of any size, so its buffers cross in pieces and its arguments as one input. *)

From Amphibox.Spec.Syscalls Require Export Vocabulary WellFormed.
#[local] Open Scope string_scope.
#[local] Open Scope Z_scope.
#[local] Open Scope list_scope.

Definition word_size := 8.
Definition order_word_limit := 16.  (* the arguments of a function *)
Definition outcome_words := 6.      (* and of a callback *)
Definition callback_limit := 256.
Definition piece_limit := 65536.

(** A function runs until it returns or calls back. The result is then 0, or one more than the
    callback's number, and the words are the function's value or the callback's arguments. *)
Definition outcome := Buffer Output (Fixed (word_size * outcome_words)) Bytes.

Definition orders : list form :=
  [ variant "call" [Word; InBuffer 2; Length (word_size * order_word_limit); outcome]
      (AtMost callback_limit);
    (* Returns a value from the latest callback. *)
    variant "resume" [Word; outcome] (AtMost callback_limit);
    (* Each of these has an address in the component. *)
    variant "store" [Word; InBuffer 2; Length piece_limit] Zero;
    variant "fetch" [Word; OutBuffer 2 Bytes; Length piece_limit] (AtMostArgument 2) ].
