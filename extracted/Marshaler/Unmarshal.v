(** The callee's side: from a request to the words of the real call, and from its outputs to a
    reply. An input, even one that also comes back, stays in the callee's copy of the request. *)

From Amphibox.Extracted Require Export Marshaler.Requests.

Local Open Scope string_scope.
Local Open Scope program_scope.

Definition addresses := ["request_address"; "reply_address"; "cells_address"].

Definition buffer_address := Procedure "buffer_address" "Where the callee has buffer i."
  ["i"; "request_address"; "reply_address"] (
  when its_input_flag != 0 do Return ("request_address" + InputPlaces.["i"]) end;;
  Return ("reply_address" + OutputPlaces.["i"])).

Definition present_argument := Procedure "present_argument"
  "Sets the word of argument i for the real call." ("i" :: addresses) (
  when its_kind == KIND_IN_OUT_LENGTH do
    perform (Put Cells) (its_cell, 4, its_value);;
    set Words.["i"] := "cells_address" + its_cell;;
    Return OK
  end;;
  when its_kind == KIND_DESCRIPTOR do
    set Words.["i"] := Descriptors.[its_value];;
    Return OK
  end;;
  when its_input_flag == 0 /\ its_output_flag == 0 do
    set Words.["i"] := Binary BitOr its_value Arguments.["i", COLUMN_FORCED];;
    Return OK
  end;;
  const "address" <- buffer_address ("i", "request_address", "reply_address");;
  when its_kind == KIND_GATHERED do
    perform (Put Cells) (its_cell, 8, "address");;
    perform (Put Cells) (its_cell + 8, 8, its_value);;
    set Words.["i"] := "cells_address" + its_cell
  else
    set Words.["i"] := "address"
  end;;
  Return OK).

Definition present_arguments := for_each_argument "present_arguments"
  "Sets the words of the real call." present_argument addresses.

(** [check_poll] has bounded each handle, so the remainder changes none. It makes the subscript safe
    whatever the payload holds by now. *)
Definition translate_input := Procedure "translate_input"
  "If input i is an array of pollfds, puts a descriptor in place of each handle." ["i"] (
  when its_kind == KIND_RECORDS do
    const "count" := its_value / POLL_RECORD_SIZE;;
    each "r" under "count" do
      const "record" := InputPlaces.["i"] + POLL_RECORD_SIZE * "r";;
      const "handle" <- perform (Load Request) ("record", 4);;
      perform (Put Request) ("record", 4, Descriptors.["handle" mod HANDLE_LIMIT])
    end
  end;;
  Return OK).

Definition translate_inputs := for_each_argument "translate_inputs"
  "Translates the handles in the payload." translate_input [].

Definition unmarshal_request := Procedure "unmarshal_request"
  "Checks the request in values and request, whose size and reply's capacity are given. After MARSHAL_OK words holds the real call, but for its paths and socket addresses, which are the policy's to judge. The addresses are those of the frame's arrays."
  ("size" :: "capacity" :: addresses) (
  unless_refused "accepted" accept_values [] (
  refuse INVALID if "size" != InputPlaces.[ARGUMENT_COUNT]
                    \/ "capacity" != OutputPlaces.[ARGUMENT_COUNT];;
  unless_refused "allowed" check_inputs [] (
  Invoke keep_records [];;
  Invoke translate_inputs [];;
  Invoke present_arguments (map Local addresses);;
  Return OK))).

Definition set_lengths := Procedure "set_lengths"
  "A length comes back clamped to the room that it offered, and the others are zero." [] (
  each "i" under ARGUMENT_COUNT do
    when its_kind == KIND_IN_OUT_LENGTH do
      const "wanted" <- perform (Load Cells) (its_cell, 4);;
      const "length" <- smaller ("wanted", its_value);;
      set Lengths.["i"] := "length"
    else
      set Lengths.["i"] := 0
    end
  end).

Definition restore_handles := Procedure "restore_handles"
  "Puts the handles that were kept back into the pollfds at start." ["start"; "size"] (
  each "r" under "size" / POLL_RECORD_SIZE do
    perform (Move Reply Kept) ("start" + POLL_RECORD_SIZE * "r", POLL_RECORD_SIZE * "r", 4)
  end).

Definition complete_output := Procedure "complete_output"
  "Makes output i what the form allows, and leaves its end in progress." ["i"; "result"] (
  when its_output_flag == 0 do Return OK end;;
  const "start" := OutputPlaces.["i"];;
  when its_input_flag != 0 do perform (Move Reply Request)
    ("start", InputPlaces.["i"], its_value) end;;
  when its_kind == KIND_RECORDS do call restore_handles ("start", its_value) end;;
  call (clear_padding Reply) ("i", "start");;
  const "claimed" <- filled_size ("i", "result");;
  const "size" <- smaller ("claimed", its_value);;
  set Progress := "start" + "size";;
  Return OK).

Definition complete_outputs := for_each_argument "complete_outputs" "Completes each output."
  complete_output ["result"].

Definition marshal_reply := Procedure "marshal_reply"
  "After unmarshal_request and the real call, completes lengths and reply. Returns how many bytes of reply to send."
  ["result"] (
  Invoke set_lengths [];;
  when "result" >= FIRST_ERROR do Return 0 end;;
  set Progress := 0;;
  call complete_outputs ("result");;
  Return (value_of Progress)).
