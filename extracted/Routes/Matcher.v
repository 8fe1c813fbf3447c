(** The matcher: what spec/Routing/Rules.v defines, on arrays. A name is a row of [Names] and a size.
    Only [rules_clear] and [rules_add] write anything. *)

From Amphibox.Extracted Require Export Routes.Language.
From Amphibox.Extracted Require Language.Notations.

Include Notations.Notations Arrays Routes.Language.

Local Open Scope string_scope.
Local Open Scope program_scope.

Definition RULE_PATH := Constant "RULE_PATH" rule_path.
Definition RULE_BACKING := Constant "RULE_BACKING" rule_backing.
Definition RULE_KINDS := Constant "RULE_KINDS" rule_kinds.
Definition TO_NOTHING := Constant "TO_NOTHING" to_nothing.
Definition TO_LINUX := Constant "TO_LINUX" to_linux.
Definition TO_SECURE := Constant "TO_SECURE" to_secure.
Definition TO_BACKING := Constant "TO_BACKING" to_backing.
Definition TO_REFUSAL := Constant "TO_REFUSAL" to_refusal.
Definition TARGET_LIMIT := Constant "TARGET_LIMIT" target_limit.
Definition MOVE_ALLOWED := Constant "MOVE_ALLOWED" move_allowed.
Definition MOVE_ACROSS := Constant "MOVE_ACROSS" move_across.
Definition MOVE_PINNED := Constant "MOVE_PINNED" move_pinned.
Definition NAME_SIZE_LIMIT := Constant "NAME_SIZE_LIMIT" name_size_limit.
Definition RULE_LIMIT := Constant "RULE_LIMIT" rule_limit.
Definition RULE_TEXT_LIMIT := Constant "RULE_TEXT_LIMIT" rule_text_limit.
Definition SLASH := Constant "SLASH" separator.
Definition DOT := Constant "DOT" dot.
Definition KEY := Constant "KEY" 0.
Definition START := Constant "START" 1.
Definition ROUTE := Constant "ROUTE" 2.

Definition matcher_constants : list expression :=
  [ RULE_PATH; RULE_BACKING; Constant "RULE_STREAM" rule_stream; Constant "RULE_UNIX" rule_unix;
    Constant "RULE_UNIX_LISTENER" rule_unix_listener; Constant "RULE_SERVER" rule_server;
    Constant "RULE_PORT" rule_port; Constant "RULE_PROCESS" rule_process; RULE_KINDS;
    TO_NOTHING; TO_LINUX; Constant "TO_PRIVATE" to_private; Constant "TO_OWN" to_own;
    Constant "TO_TRUSTED" to_trusted; TO_SECURE; Constant "TO_CONSOLE" to_console;
    Constant "TO_HANDLER" to_handler; Constant "TO_DENY" to_deny; TO_BACKING; TO_REFUSAL;
    TARGET_LIMIT; MOVE_ALLOWED; MOVE_ACROSS; MOVE_PINNED; NAME_SIZE_LIMIT; RULE_LIMIT;
    RULE_TEXT_LIMIT ].

Definition target (route : expression) : expression := route mod TARGET_LIMIT.
Definition ends (at_ : expression) : condition := at_ == "size" \/ Names.["row", at_] == SLASH.

Definition name_is_canonical := Procedure "name_is_canonical"
  "1 if a name is absolute, with no zero byte and no component that is empty or one or two dots."
  ["row"; "size"] (
  refuse 0 if "size" == 0 \/ Names.["row", 0] != SLASH;;
  refuse 1 if "size" == 1;;
  each "at" under "size" do
    refuse 0 if Names.["row", "at"] == 0;;
    when Names.["row", "at"] == SLASH do
      refuse 0 if ends ("at" + 1);;
      when Names.["row", "at" + 1] == DOT do
        refuse 0 if ends ("at" + 2) \/ (Names.["row", "at" + 2] == DOT /\ ends ("at" + 3))
      end
    end
  end;;
  Return 1).

Definition name_is_acceptable := Procedure "name_is_acceptable" "1 if a rule could have the name."
  ["kind"; "row"; "size"] (
  refuse 0 if "kind" >= RULE_KINDS \/ "size" >= NAME_SIZE_LIMIT;;
  refuse 1 if "kind" != RULE_PATH;;
  const "canonical" <- name_is_canonical ("row", "size");;
  Return "canonical").

Definition names_agree := Procedure "names_agree"
  "1 if a rule's name and a row have the same first bytes."
  ["rule"; "row"; "size"] (
  const "start" := RuleRows.["rule", START];;
  each "at" under "size" do
    refuse 0 if RuleText.["start" + "at"] != Names.["row", "at"]
  end;;
  Return 1).

Definition exact_match := Procedure "exact_match"
  "The route of the newest rule for just these bytes, or TO_NOTHING."
  ["kind"; "row"; "size"] (
  const "count" := value_of RuleCount;;
  const "key" := "kind" * NAME_SIZE_LIMIT + "size";;
  each "age" under "count" do
    const "rule" := "count" - 1 - "age";;
    when RuleRows.["rule", KEY] == "key" do
      const "same" <- names_agree ("rule", "row", "size");;
      when "same" != 0 do Return RuleRows.["rule", ROUTE] end
    end
  end;;
  Return TO_NOTHING).

Definition rules_match := Procedure "rules_match"
  "The route of the name in row 0 or 1. TO_REFUSAL if that is too long, or a path that is not canonical."
  ["kind"; "row"; "size"] (
  const "acceptable" <- name_is_acceptable ("kind", "row", "size");;
  refuse TO_REFUSAL if "acceptable" == 0;;
  when "kind" != RULE_PATH do
    const "route" <- exact_match ("kind", "row", "size");;
    Return "route"
  end;;
  each "dropped" under "size" do
    const "kept" := "size" - "dropped";;
    when "kept" == 1 \/ ends "kept" do
      const "route" <- exact_match (RULE_PATH, "row", "kept");;
      when "route" != TO_NOTHING do Return "route" end
    end
  end;;
  Return TO_NOTHING).

Definition rules_admit := Procedure "rules_admit" "1 if a request may carry the first name as a path."
  ["size"] (
  const "route" <- rules_match (RULE_PATH, 0, "size");;
  refuse 1 if target "route" == TO_LINUX;;
  const "backing" <- rules_match (RULE_BACKING, 0, "size");;
  refuse 1 if target "backing" == TO_BACKING;;
  Return 0).

(** A path's key is its size. *)
Definition rules_pin := Procedure "rules_pin"
  "1 if the path in row 0 or 1 cannot be moved, as it is the root or a rule lies beneath it."
  ["row"; "size"] (
  refuse 1 if "size" <= 1 \/ "size" >= NAME_SIZE_LIMIT;;
  const "count" := value_of RuleCount;;
  each "age" under "count" do
    const "rule" := "count" - 1 - "age";;
    const "key" := RuleRows.["rule", KEY];;
    when "key" < NAME_SIZE_LIMIT /\ "key" > "size"
         /\ RuleText.[RuleRows.["rule", START] + "size"] == SLASH do
      const "same" <- names_agree ("rule", "row", "size");;
      refuse 1 if "same" != 0
    end
  end;;
  Return 0).

Definition rules_judge_move := Procedure "rules_judge_move"
  "Whether what is at the first path may be renamed or linked to the second."
  ["from_size"; "to_size"] (
  const "from" <- rules_match (RULE_PATH, 0, "from_size");;
  const "to" <- rules_match (RULE_PATH, 1, "to_size");;
  refuse MOVE_ACROSS if target "from" != target "to" \/ target "from" == TO_REFUSAL;;
  refuse MOVE_ACROSS if target "from" == TO_SECURE /\ "from" != "to";;
  const "from_is_pinned" <- rules_pin (0, "from_size");;
  const "to_is_pinned" <- rules_pin (1, "to_size");;
  refuse MOVE_PINNED if "from_is_pinned" != 0 \/ "to_is_pinned" != 0;;
  Return MOVE_ALLOWED).

Definition rules_clear := Procedure "rules_clear" "Removes every rule, and returns 1." [] (
  set RuleCount := 0;;
  set TextUsed := 0;;
  Return 1).

Definition rules_add := Procedure "rules_add"
  "Adds a rule for the first name, which wins over any older one for the same. Returns 1, or 0 if the name is not acceptable or there is no room."
  ["kind"; "size"; "route"] (
  const "acceptable" <- name_is_acceptable ("kind", 0, "size");;
  const "rule" := value_of RuleCount;;
  const "start" := value_of TextUsed;;
  refuse 0 if "acceptable" == 0 \/ "rule" >= RULE_LIMIT \/ "start" + "size" > RULE_TEXT_LIMIT;;
  each "at" under "size" do set RuleText.["start" + "at"] := Names.[0, "at"] end;;
  set RuleRows.["rule", KEY] := "kind" * NAME_SIZE_LIMIT + "size";;
  set RuleRows.["rule", START] := "start";;
  set RuleRows.["rule", ROUTE] := "route";;
  set TextUsed := "start" + "size";;
  set RuleCount := "rule" + 1;;
  Return 1).
