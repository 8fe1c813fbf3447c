(** The functions whose safety rests on a relation between variables, which Frama-C's Eva cannot
    follow. WP proves these contracts, and Eva that each call meets its preconditions. *)

From Amphibox.Extracted Require Export Language.Annotations.

Local Open Scope string_scope.
Local Infix "+++" := List.app (at level 60, right associativity).

(** * Bytes *)

(** It matters only that the same bytes give the same number. *)
Definition number_definition : list string :=
  ["logic integer number_of(uint8_t *bytes, integer size) = size <= 0 ? 0 : (uint64_t)(number_of(bytes, size - 1) | (uint64_t)(bytes[size - 1] << 8 * (size - 1)))"].

Definition load_notes : annotation := {|
  contract := ["requires size <= 8"; "requires \valid_read(bytes + (0 .. size - 1))";
               "assigns \nothing"; "ensures \result == number_of(bytes, size)"];
  loop_clauses := ["loop invariant k <= size && number == number_of(bytes, k)";
                   "loop assigns k, number"] |}.

Definition put_notes : annotation := {|
  contract := ["requires size <= 8"; "requires \valid(bytes + (0 .. size - 1))";
               "assigns bytes[0 .. size - 1]"];
  loop_clauses := ["loop assigns k, bytes[0 .. size - 1]"] |}.

Definition find_notes : annotation := {|
  contract := ["requires \valid_read(bytes + (0 .. size - 1))"; "assigns \nothing"];
  loop_clauses := ["loop assigns k"] |}.

(** * The caller's glue, which is trusted to keep these *)

Definition fetch_contract : list string :=
  ["requires \valid((uint8_t *)to + (0 .. size - 1))"; "assigns ((uint8_t *)to)[0 .. size - 1]"].

Definition deliver_contract : list string :=
  ["requires \valid_read((const uint8_t *)from + (0 .. size - 1))"; "assigns \nothing"].

Definition measure_contract : list string := ["assigns \nothing"].

(** * Walks over iovecs and directory records *)

Definition has_count : list string :=
  ["requires \valid(frame) && \valid_read(frame->arguments + (0 .. ARGUMENT_COUNT - 1))";
   "requires i < ARGUMENT_COUNT && frame->arguments[i][COLUMN_OPERAND] < ARGUMENT_COUNT"].

Definition has_pieces : list string :=
  has_count +++ ["requires \valid_read(frame->kept + (0 .. KEPT_LIMIT - 1))"].

Definition in_reply (size : string) : list string :=
  ["requires \valid_read(frame->reply + (0 .. PAYLOAD_LIMIT - 1))";
   "requires start + " ++ size ++ " <= PAYLOAD_LIMIT"].

Definition whole_request : string := "frame->request[0 .. PAYLOAD_LIMIT - 1]".

(** A loop in which progress never passes [limit]. *)
Definition walk (counter limit assigned : string) (requires : list string) : annotation := {|
  contract := requires +++ ["assigns " ++ assigned];
  loop_clauses := ["loop invariant frame->progress <= " ++ limit;
                   "loop assigns " ++ counter ++ ", " ++ assigned] |}.

Definition annotations : list (string * annotation) :=
  [ ("count_pieces", {|
       contract := has_count +++ ["assigns \nothing"; "ensures \result <= VECTOR_LIMIT"];
       loop_clauses := [] |});
    ("measure_pieces", {|
       contract := has_pieces +++ ["assigns frame->progress"; "ensures \result <= total"];
       loop_clauses := ["loop invariant frame->progress <= total";
                        "loop assigns k, frame->progress"] |});
    ("gather", walk "k" "total" ("frame->progress, " ++ whole_request)
       (has_pieces +++ ["requires \valid(&" ++ whole_request ++ ")";
                        "requires \separated(frame, &" ++ whole_request ++ ")";
                        "requires start + total <= PAYLOAD_LIMIT"]));
    ("scatter", walk "k" "total" "frame->progress" (has_pieces +++ in_reply "total"));
    ("check_record", {|
       contract := "requires \valid(frame)" :: in_reply "left" +++
         ["assigns \nothing"; "ensures \result == MARSHAL_OK ==> RECORD_NAME_OFFSET < left";
          "ensures \result == MARSHAL_OK ==> number_of(frame->reply + (start + RECORD_SIZE_OFFSET), 2) <= left"];
       loop_clauses := [] |});
    ("check_directory", walk "r" "size" "frame->progress"
       ("requires \valid(frame)" :: in_reply "size")) ].
