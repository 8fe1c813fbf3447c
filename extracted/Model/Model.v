(** What the executable model takes from Coq besides the specification: names for what it prints,
    and the machine's page walk over the specified tables. make/model.mk extracts it to OCaml. *)

From Coq Require Import Ascii Extraction ExtrOcamlZBigInt.
From Amphibox.Extracted Require Export Monitor.Files.
From Amphibox.Spec Require Export Monitor.Representation Machine.Paging.

(** * Translation *)

(** A RAM that holds the tables of a state, and zeros elsewhere. *)
Definition table_ram (p : platform) (s : state) : bytes := fun address =>
  let offset := address - table_base p in
  if (0 <=? offset) && (offset <? table_count * table_size)
  then word_bytes (table_word p (mapping_of p s) (offset / table_size) (offset mod table_size / 8))
                  (offset mod 8)
  else 0.

Definition space_of_cpu (s : state) (cpu : Z) : Z :=
  match visit_of s cpu with Some stay => domain_space (visited_domain stay) | None => os_space end.

(** The physical address that a read or a write reaches, if the walk allows it. *)
Definition translate (p : platform) (s : state) (space : Z) (write : bool) (address : Z)
    : option Z :=
  match walk (format_of p space) (table_ram p s) write (root_of p space) address with
  | Some t => if (if write then may_write t else may_read t) then Some (host_address t) else None
  | None => None
  end.

(** * Names *)

Local Open Scope string_scope.

Definition sort_name (s : sort) : string :=
  match s with
  | DomainNumber => "DomainNumber"
  | KindCode => "KindCode"
  | Flag => "Flag"
  | PageNumber => "PageNumber"
  | FrameNumber => "FrameNumber"
  | VcpuNumber => "VcpuNumber"
  | VcpuTotal => "VcpuTotal"
  | SlotNumber => "SlotNumber"
  | OsAddress => "OsAddress"
  | DomainAddress => "DomainAddress"
  | EntryPoint => "EntryPoint"
  | Length => "Length"
  | Vector => "Vector"
  | Time => "Time"
  | ChannelNumber => "ChannelNumber"
  | AnyWord => "AnyWord"
  end.

Definition describe_operation (o : operation) (words : list Z) : string * list (string * Z) :=
  (fst (operation_signature o), combine (snd (operation_signature o)) words).

(** An effect's name and fields, as the C code has them. *)
Definition describe (e : effect) : string * list (string * Z) :=
  match e with
  | SetOwner frame o => ("set_owner", [("frame", frame); ("owner", owner_code o)])
  | WriteEntry table index word =>
      ("write_entry", [("table", table); ("index", index); ("word", word)])
  | Flush space => describe_operation DoFlush [space]
  | Zero frame => describe_operation DoZero [frame]
  | Copy destination source length => describe_operation DoCopy [destination; source; length]
  | HashStart d => describe_operation DoHashStart [d]
  | HashWord d word => describe_operation DoHashWord [d; word]
  | HashFrame d frame => describe_operation DoHashFrame [d; frame]
  | WipeVcpu d v => describe_operation DoWipeVcpu [d; v]
  | StartVcpu d v entry => describe_operation DoStartVcpu [d; v; entry]
  | Inject d v vector => describe_operation DoInject [d; v; vector]
  | Enter d v space root => describe_operation DoEnter [d; v; space; root]
  | Leave reason first second third => describe_operation DoLeave [reason; first; second; third]
  | Send d channel address length => describe_operation DoSend [d; channel; address; length]
  | Receive d channel address capacity =>
      describe_operation DoReceive [d; channel; address; capacity]
  | Answer d v word => describe_operation DoAnswer [d; v; word]
  end.

(** The numbers that monitor.h gives to the kinds of effect. *)
Definition effect_kinds : list (string * Z) :=
  combine traced_effects (map Z.succ (below (Z.of_nat (List.length traced_effects)))).

(** The five words that the C code passes to [monitor_trace]. *)
Definition trace_record (e : effect) : list Z :=
  let (label, fields) := describe e in
  or_else 0 snd (find (fun kind => String.eqb (fst kind) label) effect_kinds)
  :: firstn 4 (List.app (map snd fields) [0; 0; 0; 0]).

Definition lower_case (text : string) : string :=
  string_of_list_ascii
    (map (fun c => if Text.between "A" "Z" c then ascii_of_N (N_of_ascii c + 32) else c)
         (list_ascii_of_string text)).

Definition without (prefix text : string) : string :=
  substring (String.length prefix) (String.length text - String.length prefix) text.

(** The constants of hypercalls.h, AMPHIBOX_KIND_JAIL as kind_jail, and some that tests need. *)
Definition constants : list (string * Z) := Eval vm_compute in
  List.app (map (fun '(label, word) => (lower_case (without "AMPHIBOX_" label), word))
                interface_constants)
           [("table_size", table_size); ("table_count", table_count);
            ("owner_os", owner_code Os); ("phase_running", phase_code Running)].

Local Close Scope string_scope.

(** * Faster maps and ranges, from containers.ml *)

Lemma update2_by_rows {A} (map : Z -> Z -> A) row column value i j :
  update2 map row column value i j = update map row (update (map row) column value) i j.
Proof. unfold update2, update. destruct (Z.eqb_spec i row) as [-> |]; reflexivity. Qed.

Extract Constant update => "Containers.update".
Extract Constant update2 => "Containers.update2".
Extract Constant below => "Containers.below".
