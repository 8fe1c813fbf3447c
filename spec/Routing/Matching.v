(** The extracted matcher computes what [Routing.Rules] defines, for every table and all bytes. A
    program that [ends_with] anything has kept each index inside its array. *)

From Amphibox.Extracted Require Export Routes.Language.
From Amphibox.Extracted Require Routes.Programs.

(** Of a name that is too long for its row, the rest is not looked at. *)
Definition holds_name (row : Z) (name : list Z) (m : memory) : Prop :=
  forall k, 0 <= k < size_of name -> k < name_size_limit -> m Names row k = entry name k.

Definition holds_rule (row : Z) (r : rule) (m : memory) : Prop :=
  let size := size_of (rule_name r) in
  let start := m RuleRows row 1 in
  0 <= rule_kind r < rule_kinds /\ size < name_size_limit /\
  m RuleRows row 0 = key_of (rule_kind r) size /\ m RuleRows row 2 = rule_route r /\
  0 <= start /\ start + size <= m TextUsed 0 0 /\
  forall k, 0 <= k < size -> m RuleText (start + k) 0 = entry (rule_name r) k.

(** The first of the list is the newest. *)
Definition holds_rules (rules : list rule) (m : memory) : Prop :=
  let count := Z.of_nat (List.length rules) in
  m RuleCount 0 0 = count /\ count <= rule_limit /\ 0 <= m TextUsed 0 0 <= rule_text_limit /\
  forall age r, nth_error rules age = Some r -> holds_rule (count - 1 - Z.of_nat age) r m.

Definition answers (f : function) (words : list Z) (m : memory) (result : Z) : Prop :=
  ends_with f words m result m [].

Definition matches (rules : list rule) (m : memory) : Prop :=
  forall name, holds_name 0 name m ->
  let size := size_of name in
  (forall kind, 0 <= kind ->
     answers Matcher.rules_match [kind; 0; size] m (route_by rules kind name)) /\
  answers Matcher.rules_admit [size] m (Z.b2z (may_forward rules name)) /\
  answers Matcher.rules_pin [0; size] m (Z.b2z (is_pinned rules name)) /\
  forall other, holds_name 1 other m ->
    answers Matcher.rules_judge_move [size; size_of other] m (move_verdict rules name other).

Definition keeps_descriptors (m m' : memory) : Prop :=
  m' Entries = m Entries /\ m' Routes = m Routes /\ m' Namings = m Namings.

(** So every list of acceptable rules that fits is held by some memory that the programs build. *)
Definition adds (rules : list rule) (m : memory) : Prop :=
  forall kind name route, 0 <= kind -> holds_name 0 name m ->
  exists done m', ends_with Matcher.rules_add [kind; size_of name; route] m done m' [] /\
    keeps_descriptors m m' /\
    if is_acceptable kind name && (m RuleCount 0 0 <? rule_limit)
       && (m TextUsed 0 0 + size_of name <=? rule_text_limit)
    then done = 1 /\ holds_rules (Build_rule kind name route :: rules) m' /\
         m' TextUsed 0 0 = m TextUsed 0 0 + size_of name
    else done = 0 /\ m' = m.

Definition clears (m : memory) : Prop :=
  exists m', ends_with Matcher.rules_clear [] m 1 m' [] /\
    keeps_descriptors m m' /\ holds_rules [] m' /\ m' TextUsed 0 0 = 0.

Definition programs_match_rules : Prop :=
  (forall m, clears m) /\ forall rules m, holds_rules rules m -> matches rules m /\ adds rules m.
