(** What the runtime asks of the launcher itself. *)

From Amphibox.Spec.Syscalls Require Export Vocabulary.
#[local] Open Scope string_scope.
#[local] Open Scope Z_scope.
#[local] Open Scope list_scope.

Definition services :=
  [ (* Once the program has failed: what it wanted of a path that it was denied, and the path. *)
    service 512 "report_denial" [Integer; Text] Zero;
    (* A process other than the first has been killed for want of memory. *)
    service 516 "report_memory_limit" [] Zero;
    (* Which of the signals that Linux may send are to be passed in, and which of those even if the
       launcher's caller ignores them. *)
    service 513 "watch_signals" [Word; Word] Zero;
    (* Every reply lists the signals that have come. This call has no other purpose. *)
    service 514 "collect_signals" [] Zero;
    (* Stops the launcher until it is continued, if SIGTSTP has come from Linux. *)
    service 540 "suspend" [] Zero;
    (* An event of a debug sandbox, and the order that answers it: runtime/common/debug.h. *)
    service 520 "debug"
      [InBuffer 1; Length (2 * text_limit); OutBuffer 3 Bytes; Length (2 * text_limit)]
      (AtMostArgument 3);
    (* A poll of so many nanoseconds, which a signal or the reply to another call also ends. *)
    service 530 "await_events" [PollRecords 1; Length handle_limit; Word] (AtMostArgument 1);
    (* Cuts the call in a slot short if it blocks. Its own reply says how far it got. *)
    service 531 "interrupt_call" [Integer] Zero;
    (* At the end, if the manifest allows it: how often the program made each call. *)
    service 521 "report_counts" [InBuffer 1; Length (8 * first_service)] Zero;
    (* Bytes of the manifest's Nth trusted file, from an offset. The runtime hashes them. *)
    service 515 "read_trusted" [Integer; OutBuffer 2 Bytes; size; Word] (AtMostArgument 2);
    (* What the start is told outside the measurement: a nonce, or the value of a free argument. *)
    service 517 "read_start" [Integer; OutBuffer 2 Bytes; size] (AtMostArgument 2);
    (* Has the broker start the policy's Nth host process. The handle takes the numbers of signals
       and gives the status: runtime/common/host_process.h. *)
    service 550 "start_host_process" [Integer] Creates;
    (* The pipe to one standard stream of the host process that was started last. *)
    service 551 "take_host_pipe" [Integer] Creates;
    (* The answer to the nonce: docs/attestation.md. *)
    service 518 "report_evidence" [InBuffer 1; size] Zero ].
