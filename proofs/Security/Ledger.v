(** The discipline that a hypercall's effects must keep.

    Other CPUs and devices run between any two effects, so the invariant of the monitor's state
    says too little. A _ledger_ is what is known of the hardware at such a moment, and [allowed]
    says when an effect is safe and what is known after it. Each hypercall shows that its effects
    are allowed in turn ([Monitor.Discipline]). The security theorems are then proved once, from
    [allowed], and mention no hypercall. *)

From Coq Require Import String.
From Amphibox.Proofs Require Export Monitor.Facts.

Inductive piece := Word (word : Z) | Frame (frame : Z).

Record ledger := {
  owner_in : Z -> owner;
  mapped : Z -> Z -> option Z;           (** by space and page *)
  stale : Z -> Z -> Prop;                (** by space and frame: unmapped, but maybe still cached *)
  zeroed : option Z;                     (** a frame that is zero and that nobody reaches *)
  context_in : Z -> context;             (** by CPU *)
  known : Z -> Z -> option registers;    (** by domain and vCPU: what its save area holds *)
  log : Z -> option (list piece)         (** what was measured, while its frames cannot change *)
}.

Definition note_owner frame o (g : ledger) : ledger :=
  {| owner_in := update (owner_in g) frame o;
     mapped := mapped g; stale := stale g; zeroed := zeroed g; context_in := context_in g;
     known := known g; log := log g |}.

Definition note_mapping space page target (g : ledger) : ledger :=
  {| mapped := update2 (mapped g) space page target;
     stale := fun other frame => stale g other frame \/
                                 other = space /\ mapped g space page = Some frame;
     zeroed := None;
     owner_in := owner_in g; context_in := context_in g; known := known g; log := log g |}.

Definition note_flush space (g : ledger) : ledger :=
  {| stale := fun other frame => other <> space /\ stale g other frame;
     owner_in := owner_in g; mapped := mapped g; zeroed := zeroed g; context_in := context_in g;
     known := known g; log := log g |}.

Definition note_zero frame (g : ledger) : ledger :=
  {| zeroed := Some frame;
     owner_in := owner_in g; mapped := mapped g; stale := stale g; context_in := context_in g;
     known := known g; log := log g |}.

Definition note_context cpu next (g : ledger) : ledger :=
  {| context_in := update (context_in g) cpu next;
     owner_in := owner_in g; mapped := mapped g; stale := stale g; zeroed := zeroed g;
     known := known g; log := log g |}.

Definition note_known files (g : ledger) : ledger :=
  {| known := files;
     owner_in := owner_in g; mapped := mapped g; stale := stale g; zeroed := zeroed g;
     context_in := context_in g; log := log g |}.

Definition note_log d pieces (g : ledger) : ledger :=
  {| log := update (log g) d pieces;
     owner_in := owner_in g; mapped := mapped g; stale := stale g; zeroed := zeroed g;
     context_in := context_in g; known := known g |}.

Definition note_registers d v file (g : ledger) := note_known (update2 (known g) d v file) g.

Definition note_piece d new (g : ledger) :=
  note_log d (option_map (fun old => old ++ [new]) (log g d)) g.

Definition reaches (g : ledger) (space frame : Z) : Prop :=
  (exists page, valid_page space page /\ mapped g space page = Some frame) \/ stale g space frame.

Definition unreached (g : ledger) (frame : Z) : Prop := forall space, ~ reaches g space frame.

Definition owner_at (g : ledger) (address : Z) : owner := owner_in g (frame_of address).

(** * Between hypercalls *)

Definition building_log (record : domain) : list piece :=
  Word (kind_of record) :: Word (debug_of record) ::
  flat_map (fun '(page, frame) => [Word record_load; Word page; Frame frame]) (loaded_of record).

Definition launch_log (record : domain) : list piece :=
  building_log record ++ [Word record_launch; Word (entry_of record); Word (vcpus_of record)].

Definition log_of (s : state) (d : Z) : option (list piece) :=
  if in_phase s d Free then Some []
  else if in_phase s d Building then Some (building_log (domain_of s d))
  else if in_phase s d Ready then Some (launch_log (domain_of s d))
  else None.

Definition known_of (s : state) (d v : Z) : option registers :=
  if in_phase s d Free || in_phase s d Building || (v <? 0) || (vcpus_of (domain_of s d) <=? v)
  then Some blank
  else if in_phase s d Ready then Some (start_registers v (entry_of (domain_of s d)))
  else None.

Definition context_by (s : state) (cpu : Z) : context :=
  match visit_of s cpu with
  | Some stay => Vcpu (visited_domain stay) (visited_vcpu stay)
  | None => OsOn cpu
  end.

Definition ledger_of (p : platform) (s : state) : ledger :=
  {| owner_in := owner_of s; mapped := mapping_of p s; stale := fun _ _ => False; zeroed := None;
     context_in := context_by s; known := known_of s; log := log_of s |}.

(** The ledger says at least what [ledger_of p s] says. *)
Record settles (p : platform) (g : ledger) (s : state) : Prop := {
  settled_owners : forall frame, owner_in g frame = owner_of s frame;
  settled_mappings : forall space page, valid_page space page ->
    mapped g space page = mapping_of p s space page;
  settled_caches : forall space frame, ~ stale g space frame;
  settled_contexts : forall cpu, context_in g cpu = context_by s cpu;
  settled_registers : forall d v file, known_of s d v = Some file -> known g d v = Some file;
  settled_logs : forall d pieces, log_of s d = Some pieces -> log g d = Some pieces
}.

(** * During the call [c] in the state [s] *)

Section Discipline.
  Variables (p : platform) (s : state) (c : call) (who : actor).

  (** A launched sandbox that did not choose to make this call. A forced call is a [yield]. *)
  Definition bystander (d : Z) : Prop :=
    launched_sandbox s d /\ (who <> TheDomain d \/ call_number c = yield_number).

  Definition may_transfer (g : ledger) (rest : list effect) (frame : Z) (new : owner) : Prop :=
    match owner_in g frame, new with
    | Os, Private d =>
        who = TheOs /\ unreached g frame /\
        (zeroed g = Some frame \/ hd_error rest = Some (HashFrame d frame))
    | Os, Lent d => who = TheOs /\ is_jail s d = true
    | Private d, Os => zeroed g = Some frame /\ log g d = None /\ ~ bystander d
    | Lent _, Os => who = TheOs /\ forall space, reaches g space frame -> space < first_domain_space
    | _, _ => False
    end.

  Definition may_zero (g : ledger) (frame : Z) : Prop :=
    unreached g frame /\
    match owner_in g frame with
    | Os => who = TheOs
    | Private d => log g d = None /\ ~ bystander d
    | _ => False
    end.

  (** A bystander's pages change only from unused to zeroed. *)
  Definition may_map (g : ledger) (space page : Z) (target : option Z) : Prop :=
    valid_page space page /\
    (forall frame, target = Some frame ->
       0 <= frame < frame_count /\ may_use (owner_in g frame) (actor_of_space space)) /\
    (first_domain_space <= space -> bystander (space - first_domain_space) ->
     mapped g space page = None /\
     exists frame, target = Some frame /\ zeroed g = Some frame /\
                   owner_in g frame = Private (space - first_domain_space)).

  Inductive allowed (g : ledger) (rest : list effect) : effect -> ledger -> Prop :=
  | allow_transfer frame new :
      may_transfer g rest frame new -> allowed g rest (SetOwner frame new) (note_owner frame new g)
  | allow_map space page target :
      may_map g space page target ->
      allowed g rest (map_page p space page target) (note_mapping space page target g)
  | allow_flush space : allowed g rest (Flush space) (note_flush space g)
  | allow_zero frame : may_zero g frame -> allowed g rest (Zero frame) (note_zero frame g)
  | allow_request d destination source length :
      who = TheDomain d /\ is_call c "request" -> zeroed g = None ->
      (forall offset, 0 <= offset < length ->
         owner_at g (destination + offset) = Os /\ in_call_buffer s c (destination + offset) /\
         owner_at g (source + offset) = Private d /\ named_by_domain s c d (source + offset)) ->
      allowed g rest (Copy destination source length) g
  | allow_reply d destination source length :
      who = TheOs /\ is_call c "reply" /\ d = argument0 c -> zeroed g = None -> log g d = None ->
      (forall offset, 0 <= offset < length ->
         owner_at g (destination + offset) = Private d /\
         in_reply_area p s c d (destination + offset) /\ owner_at g (source + offset) = Os /\
         0 <= source + offset - argument2 c < argument3 c) ->
      allowed g rest (Copy destination source length) g
  | allow_hash_start d :
      ~ bystander d -> (forall cpu v, context_in g cpu <> Vcpu d v) ->
      allowed g rest (HashStart d) (note_log d (Some []) g)
  | allow_hash_word d word :
      ~ bystander d -> allowed g rest (HashWord d word) (note_piece d (Word word) g)
  | allow_hash_frame d frame :
      ~ bystander d -> owner_in g frame = Private d ->
      allowed g rest (HashFrame d frame) (note_piece d (Frame frame) g)
  | allow_wipe d v :
      ~ bystander d -> allowed g rest (WipeVcpu d v) (note_registers d v (Some blank) g)
  | allow_start d v entry :
      ~ bystander d ->
      allowed g rest (StartVcpu d v entry) (note_registers d v (Some (start_registers v entry)) g)
  | allow_inject d v vector :
      (bystander d -> vector = timer_vector /\ timer_due s (call_time c) d v = true) ->
      allowed g rest (Inject d v vector) (note_registers d v None g)
  | allow_enter d v :
      0 <= d < domain_count -> context_in g (call_cpu c) = OsOn (call_cpu c) ->
      (forall cpu, context_in g cpu <> Vcpu d v) ->
      allowed g rest (Enter d v (domain_space d) (root_of p (domain_space d)))
              (note_log d None (note_context (call_cpu c) (Vcpu d v) g))
  | allow_leave d v reason first second third :
      context_in g (call_cpu c) = Vcpu d v -> known g d v = None ->
      reported s c [reason; first; second; third] ->
      allowed g rest (Leave reason first second third)
        (note_context (call_cpu c) (OsOn (call_cpu c)) g)
  | allow_send d channel address length :
      who = TheDomain d /\ is_call c "exchange" ->
      (forall offset, 0 <= offset < length ->
         owner_at g (address + offset) = Private d /\ named_by_domain s c d (address + offset)) ->
      allowed g rest (Send d channel address length) g
  | allow_receive d channel address capacity :
      who = TheDomain d -> zeroed g = None -> log g d = None -> ~ bystander d ->
      (forall offset, 0 <= offset < capacity -> owner_at g (address + offset) = Private d) ->
      allowed g rest (Receive d channel address capacity) g
  | allow_answer d v word :
      ~ bystander d -> allowed g rest (Answer d v word) (note_registers d v None g).

  (** The effects are allowed in turn, and leave the hardware as the state [next] describes it. *)
  Fixpoint disciplined (next : state) (g : ledger) (effects : list effect) : Prop :=
    match effects with
    | [] => settles p g next
    | e :: rest => exists g', allowed g rest e g' /\ disciplined next g' rest
    end.
End Discipline.

Ltac expose_ledger :=
  unfold note_registers, note_piece, owner_at in *;
  cbn [note_owner note_mapping note_flush note_zero note_context note_known note_log ledger_of
       owner_in mapped stale zeroed context_in known log] in *.
