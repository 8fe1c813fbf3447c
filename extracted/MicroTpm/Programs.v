(** The micro-TPM. A result is a status, and the words of an answer go to the glue one by one. *)

From Amphibox.Extracted Require Export MicroTpm.Names.

Local Open Scope string_scope.
Local Open Scope program_scope.

(** * Moving digests *)

Definition absorb_payload := Procedure "absorb_payload" "The first words of the payload."
  ["count"] (
  each "word" under "count" do perform Absorb (Message.[PAYLOAD_START + "word"]) end).

Definition absorb_registers := Procedure "absorb_registers" "Some words of a domain's registers."
  ["domain"; "first"; "count"] (
  each "word" under "count" do perform Absorb (Registers.["domain", "first" + "word"]) end).

Definition absorb_digest := Procedure "absorb_digest" "The glue's last digest." [] (
  each "word" under DIGEST_WORDS do perform Absorb (Digest.["word"]) end).

Definition answer_digest := Procedure "answer_digest" "Gives the caller the glue's last digest."
  [] (
  each "word" under DIGEST_WORDS do perform Answer (Digest.["word"]) end).

(** * Registers, keys and quotes *)

Definition identify := Procedure "identify" "Answers the caller's flags and measurement."
  ["domain"] (
  const "flags" <- perform Identify ("domain");;
  perform Answer ("flags");;
  Invoke answer_digest [];;
  Return OK).

Definition read_register := Procedure "read_register" "Answers one of the caller's registers."
  ["domain"; "selector"] (
  refuse BAD_MESSAGE if "selector" >= REGISTER_COUNT;;
  each "word" under DIGEST_WORDS do
    perform Answer (Registers.["domain", "selector" * DIGEST_WORDS + "word"])
  end;;
  Return OK).

Definition extend_register := Procedure "extend_register"
  "Replaces one of the caller's registers with the hash of it and a digest."
  ["domain"; "selector"] (
  refuse BAD_MESSAGE if "selector" >= REGISTER_COUNT;;
  call absorb_registers ("domain", "selector" * DIGEST_WORDS, DIGEST_WORDS);;
  call absorb_payload (DIGEST_WORDS);;
  Perform Hash [];;
  each "word" under DIGEST_WORDS do
    set Registers.["domain", "selector" * DIGEST_WORDS + "word"] := Digest.["word"]
  end;;
  Return OK).

Definition give_key := Procedure "give_key"
  "Answers a key for the caller's measurement, a label and at most one register."
  ["domain"; "selector"] (
  refuse BAD_MESSAGE if "selector" > REGISTER_COUNT;;
  perform Identify ("domain");;
  Invoke absorb_digest [];;
  perform Absorb ("selector");;
  call absorb_payload (DIGEST_WORDS);;
  when "selector" < REGISTER_COUNT do
    call absorb_registers ("domain", "selector" * DIGEST_WORDS, DIGEST_WORDS)
  end;;
  Perform Derive [];;
  Invoke answer_digest [];;
  Return OK).

Definition give_random := Procedure "give_random" "Answers random words." [] (
  Perform Draw [];;
  Invoke answer_digest [];;
  Return OK).

Definition quote := Procedure "quote" "Has the TPM sign a report of the caller." ["domain"] (
  const "flags" <- perform Identify ("domain");;
  perform Absorb (REPORT_MAGIC);;
  perform Absorb ("flags");;
  Invoke absorb_digest [];;
  call absorb_registers ("domain", 0, REGISTER_COUNT * DIGEST_WORDS);;
  call absorb_payload (PAYLOAD_WORDS);;
  BindAnswer "status" Quote [] (Return "status")).

(** * Counters *)

Definition find_entry := Procedure "find_entry"
  "The entry with this name, or MICRO_TPM_COUNTER_COUNT. A free one has the name zero."
  ["low"; "high"] (
  each "entry" under COUNTER_COUNT do
    when Counters.["entry", NAME_LOW] == "low" /\ Counters.["entry", NAME_HIGH] == "high" do
      Return "entry"
    end
  end;;
  Return COUNTER_COUNT).

Definition answer_counter := Procedure "answer_counter"
  "Answers a value and a tag. Without an entry they are the floor and zero." ["entry"] (
  when "entry" < COUNTER_COUNT do
    perform Answer (Counters.["entry", VALUE]);;
    perform Answer (Counters.["entry", TAG_LOW]);;
    perform Answer (Counters.["entry", TAG_HIGH])
  else
    perform Answer (value_of Floor);;
    perform Answer (0);;
    perform Answer (0)
  end).

Definition write_entry := Procedure "write_entry" "Gives an entry a name and a value, with no tag."
  ["entry"; "low"; "high"; "value"] (
  set Counters.["entry", NAME_LOW] := "low";;
  set Counters.["entry", NAME_HIGH] := "high";;
  set Counters.["entry", VALUE] := "value";;
  set Counters.["entry", TAG_LOW] := 0;;
  set Counters.["entry", TAG_HIGH] := 0).

Definition claim_counter := Procedure "claim_counter"
  "Makes the caller a counter's one holder, and gives the counter an entry if it has none."
  ["domain"; "entry"; "low"; "high"] (
  when "entry" < COUNTER_COUNT do
    refuse BUSY if Holders.["entry"] != 0 /\ Holders.["entry"] != "domain" + 1;;
    set Holders.["entry"] := "domain" + 1
  else
    const "unused" <- find_entry (0, 0);;
    refuse FULL if "unused" >= COUNTER_COUNT;;
    call write_entry ("unused", "low", "high", value_of Floor);;
    set Holders.["unused"] := "domain" + 1
  end;;
  call answer_counter ("entry");;
  Return OK).

Definition change_counter := Procedure "change_counter"
  "Advances or forgets a counter that the caller holds." ["domain"; "command"; "entry"] (
  refuse NOT_HELD if "entry" >= COUNTER_COUNT \/ Holders.["entry"] != "domain" + 1;;
  refuse FULL if Counters.["entry", VALUE] >= COUNTER_LIMIT;;
  const "following" := Counters.["entry", VALUE] + 1;;
  when "command" == COUNTER_ADVANCE do
    set Counters.["entry", VALUE] := "following";;
    set Counters.["entry", TAG_LOW] := Message.[PAYLOAD_START + DIGEST_WORDS];;
    set Counters.["entry", TAG_HIGH] := Message.[PAYLOAD_START + DIGEST_WORDS + 1]
  else
    when value_of Floor < "following" do set Floor := "following" end;;
    call write_entry ("entry", 0, 0, 0);;
    set Holders.["entry"] := 0
  end;;
  Return OK).

Definition result_of (callee : function) (arguments : list expression) : statement :=
  BindCall "status" callee arguments (Return "status").

Local Notation "'finish' f ( x , .. , y )" :=
  (result_of f (@cons expression x .. (@cons expression y nil) ..)) (at level 90, f at level 0).

Definition on_counter := Procedure "on_counter" "Names a counter, and performs a command on it."
  ["domain"; "command"; "selector"] (
  refuse BAD_MESSAGE if "selector" > SHARED;;
  perform Absorb ("selector");;
  call absorb_payload (DIGEST_WORDS);;
  when "selector" == OWN do
    perform Identify ("domain");;
    Invoke absorb_digest []
  end;;
  Perform Hash [];;
  const "low" := Digest.[0] mod COUNTER_LIMIT + 1;;
  const "high" := Digest.[1];;
  const "entry" <- find_entry ("low", "high");;
  when "command" == COUNTER_ADVANCE \/ "command" == COUNTER_FORGET do
    finish change_counter ("domain", "command", "entry")
  end;;
  const "progress" <- perform Settle ("entry");;
  refuse "progress" if "progress" != OK;;
  when "command" == COUNTER_CLAIM do finish claim_counter ("domain", "entry", "low", "high") end;;
  call answer_counter ("entry");;
  Return OK).

(** * Entry points *)

Definition micro_tpm_serve := Procedure "micro_tpm_serve"
  "Performs the command in micro_tpm_message for the domain that sent it, and returns its status."
  ["domain"] (
  refuse BAD_MESSAGE if "domain" >= DOMAIN_COUNT;;
  const "command" := Message.[0];;
  const "selector" := Message.[1];;
  when "command" == IDENTIFY do finish identify ("domain") end;;
  when "command" == READ do finish read_register ("domain", "selector") end;;
  when "command" == EXTEND do finish extend_register ("domain", "selector") end;;
  when "command" == KEY do finish give_key ("domain", "selector") end;;
  when "command" == RANDOM do result_of give_random [] end;;
  when "command" == QUOTE do finish quote ("domain") end;;
  refuse BAD_MESSAGE if "command" < COUNTER_READ \/ "command" > COUNTER_FORGET;;
  finish on_counter ("domain", "command", "selector")).

Definition micro_tpm_reset := Procedure "micro_tpm_reset"
  "Zeroes a domain's registers and ends its claims. Call it whenever its measurement starts anew."
  ["domain"] (
  refuse BAD_MESSAGE if "domain" >= DOMAIN_COUNT;;
  each "word" under REGISTER_COUNT * DIGEST_WORDS do set Registers.["domain", "word"] := 0 end;;
  each "entry" under COUNTER_COUNT do
    when Holders.["entry"] == "domain" + 1 do set Holders.["entry"] := 0 end
  end;;
  Return OK).
