(** What Frama-C's WP proves of the C of the matcher and the descriptor table. *)

From Amphibox.Extracted Require Export Language.Annotations.

Local Open Scope string_scope.

(** Only [table_bind] writes a table, and one of zeros is sound. Likewise for [rules_add] and the
    rules, from [rules_clear] on. *)
Definition soundness : list string :=
  [ "predicate is_sound(struct descriptor_table *table) = \valid(table) && \forall integer d; 0 <= d < NO_DESCRIPTOR ==> table->entries[d] <= 2 * NO_HANDLE + 1";
    "predicate rules_have_room = \valid(rule_rows + (0 .. RULE_LIMIT - 1)) && \valid(rule_text + (0 .. RULE_TEXT_LIMIT + NAME_SIZE_LIMIT - 1))";
    "predicate rules_are_sound = rules_have_room && rule_count <= RULE_LIMIT && rule_text_used <= RULE_TEXT_LIMIT && \forall integer r; 0 <= r < rule_count ==> rule_rows[r][START] <= RULE_TEXT_LIMIT" ].

Definition loopless (clauses : list string) := {| contract := clauses; loop_clauses := [] |}.

Definition counting (counter : string) (clauses : list string) :=
  {| contract := clauses; loop_clauses := ["loop assigns " ++ counter] |}.

Definition annotations : list (string * annotation) :=
  let reader := ["requires is_sound(table)"; "assigns \nothing"] in
  let matcher := ["requires rules_are_sound"; "assigns \nothing"] in
  let of_a_row := "requires row < 2" :: matcher in
  let is_short := "requires size < NAME_SIZE_LIMIT" in
  let router := "assigns handle_routes[0 .. NO_HANDLE - 1]" in
  [ ("name_is_canonical", counting "at" [is_short; "requires row < 2"; "assigns \nothing"]);
    ("name_is_acceptable",
      loopless ["requires row < 2"; "assigns \nothing";
                "ensures \result != 0 ==> size < NAME_SIZE_LIMIT"]);
    ("names_agree", counting "at" (is_short :: "requires rule < rule_count" :: of_a_row));
    ("exact_match", counting "age" (is_short :: of_a_row));
    ("rules_match", counting "dropped" of_a_row);
    ("rules_pin", counting "age" of_a_row);
    ("rules_admit", loopless matcher);
    ("rules_judge_move", loopless matcher);
    ("rules_clear",
      loopless ["requires rules_have_room"; "assigns rule_count, rule_text_used";
                "ensures rules_are_sound"]);
    ("rules_add",
      counting "at, rule_text[start .. start + size - 1]"
        ["requires rules_are_sound";
         "assigns rule_count, rule_text_used, rule_rows[rule_count][0 .. 2], rule_text[rule_text_used .. rule_text_used + size - 1]";
         "ensures rules_are_sound"]);
    ("table_handle", loopless (reader ++ ["ensures \result <= NO_HANDLE"])%list);
    ("table_flag", loopless reader);
    ("table_search", counting "step" reader);
    ("table_bind", loopless ["requires is_sound(table)";
                             "assigns *table, handle_namings[0 .. NO_HANDLE - 1]";
                             "ensures is_sound(table)"]);
    ("route_assign", loopless [router]);
    ("route_open", loopless ["requires rules_are_sound"; router]);
    ("route_inherit", loopless [router]);
    ("route_release", loopless [router]) ].
