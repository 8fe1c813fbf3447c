(** The state of an x86 machine under the hypervisor. [Machine.Paging] names the manuals. *)

From Amphibox.Spec Require Export Machine.Paging Monitor.Tables.

(** * Who acts *)

(** Devices do the OS's bidding, so they count as the OS. *)
Inductive actor := TheOs | TheDomain (d : Z).

Inductive agent := Cpu (cpu : Z) | DmaDevice (number : Z).

(** What a CPU may be running. Each context has a save area: a VMCB or VMCS, and the glue's copy
    of the registers that hardware does not switch (APM 15.5.1, 15.5.2). *)
Inductive context := OsOn (cpu : Z) | Vcpu (d v : Z).

Definition same_agent (a b : agent) : bool :=
  match a, b with Cpu x, Cpu y | DmaDevice x, DmaDevice y => x =? y | _, _ => false end.

Definition same_context (a b : context) : bool :=
  match a, b with
  | OsOn x, OsOn y => x =? y
  | Vcpu d v, Vcpu d' v' => (d =? d') && (v =? v')
  | _, _ => false
  end.

Definition actor_of_context (c : context) : actor :=
  match c with OsOn _ => TheOs | Vcpu d _ => TheDomain d end.

(** * Registers

    A file holds, by number, every register that a domain can reach: general, vector, segment,
    control and model-specific. The rest, such as DR0 to DR3, the glue must deny to domains. The
    hypervisor gives a meaning to these few. *)

Definition registers := Z -> Z.

Definition rax := 0.
Definition rcx := 1.
Definition rdx := 2.
Definition rbx := 3.
Definition rsi := 6.
Definition rdi := 7.
Definition rip := 16.
Definition ring := 17.
Definition answered := 18.     (** 1 until a jail takes the next one's word *)
Definition answer_word := 19.
Definition pending_interrupt (vector : Z) := 256 + vector.  (** 1 until the guest takes it *)

(** 0 stands for a register's fixed value at the start, which for most of them is zero. *)
Definition blank : registers := fun _ => 0.

Definition start_registers (v entry : Z) : registers := update (update blank rip entry) rbx v.

Definition with_exit (reason first second third : Z) (file : registers) : registers :=
  update (update (update (update file rdi reason) rsi first) rdx second) rcx third.

(** * Cached translations

    An entry carries a tag, and serves only a guest that runs under that tag (APM 15.16; SDM,
    "Caching Translation Information"; AMD-Vi 2.2.2; VT-d 6.2.1). A tag stands for the ASID on AMD,
    for the VPID and EPT root together on Intel, and for some domain identifier in an IOMMU.

    An entry covers one byte, so a real one is many of these. A guest's own page tables are
    arbitrary, so the model starts from guest-physical addresses, and lets a guest use any. *)

Record cached := { tag : Z; guest : Z; host : Z; readable_by : bool; writable_by : bool }.

Definition same_cached (a b : cached) : bool :=
  (tag a =? tag b) && (guest a =? guest b) && (host a =? host b)
  && Bool.eqb (readable_by a) (readable_by b) && Bool.eqb (writable_by a) (writable_by b).

(** What the control area of a running guest says (APM 15.16 and 15.25.3). *)
Record control := { context_of : context; control_tag : Z; control_root : Z }.

Definition os_control (p : platform) (cpu : Z) : control :=
  {| context_of := OsOn cpu; control_tag := os_space; control_root := root_of p os_space |}.

(** * The state

    Save areas, hashes and the monitor's arrays are kept apart from [ram]. In a real machine they
    lie in the hypervisor's frames, which no guest, device or effect touches. *)

Record hardware := {
  ram : bytes;
  live : agent -> registers;        (** a device's registers are all its inner state *)
  saved : context -> registers;
  control_of : Z -> control;        (** by CPU *)
  tlb : agent -> cached -> bool;
  clock : Z;
  measured : Z -> list Z;           (** by domain: the bytes that its hash has absorbed *)
  sent : list (Z * Z * list Z);     (** (domain, channel, bytes), newest first *)
  owners : Z -> owner               (** the monitor's owner table, as of its last store *)
}.

Definition set_ram new (h : hardware) : hardware :=
  {| ram := new;
     live := live h; saved := saved h; control_of := control_of h; tlb := tlb h;
     clock := clock h; measured := measured h; sent := sent h; owners := owners h |}.

Definition set_live a file (h : hardware) : hardware :=
  {| live := fun other => if same_agent other a then file else live h other;
     ram := ram h; saved := saved h; control_of := control_of h; tlb := tlb h;
     clock := clock h; measured := measured h; sent := sent h; owners := owners h |}.

Definition set_saved c file (h : hardware) : hardware :=
  {| saved := fun other => if same_context other c then file else saved h other;
     ram := ram h; live := live h; control_of := control_of h; tlb := tlb h;
     clock := clock h; measured := measured h; sent := sent h; owners := owners h |}.

Definition set_control cpu new (h : hardware) : hardware :=
  {| control_of := update (control_of h) cpu new;
     ram := ram h; live := live h; saved := saved h; tlb := tlb h; clock := clock h;
     measured := measured h; sent := sent h; owners := owners h |}.

Definition set_tlb new (h : hardware) : hardware :=
  {| tlb := new;
     ram := ram h; live := live h; saved := saved h; control_of := control_of h;
     clock := clock h; measured := measured h; sent := sent h; owners := owners h |}.

Definition set_clock new (h : hardware) : hardware :=
  {| clock := new;
     ram := ram h; live := live h; saved := saved h; control_of := control_of h;
     tlb := tlb h; measured := measured h; sent := sent h; owners := owners h |}.

Definition set_measured d new (h : hardware) : hardware :=
  {| measured := update (measured h) d new;
     ram := ram h; live := live h; saved := saved h; control_of := control_of h;
     tlb := tlb h; clock := clock h; sent := sent h; owners := owners h |}.

Definition set_sent new (h : hardware) : hardware :=
  {| sent := new;
     ram := ram h; live := live h; saved := saved h; control_of := control_of h;
     tlb := tlb h; clock := clock h; measured := measured h; owners := owners h |}.

Definition record_owner frame o (h : hardware) : hardware :=
  {| owners := update (owners h) frame o;
     ram := ram h; live := live h; saved := saved h; control_of := control_of h;
     tlb := tlb h; clock := clock h; measured := measured h; sent := sent h |}.

(** * Questions about it *)

Definition context_on (h : hardware) (cpu : Z) : context := context_of (control_of h cpu).

Definition actor_of (h : hardware) (a : agent) : actor :=
  match a with Cpu cpu => actor_of_context (context_on h cpu) | DmaDevice _ => TheOs end.

Definition tag_of (h : hardware) (a : agent) : Z :=
  match a with Cpu cpu => control_tag (control_of h cpu) | DmaDevice _ => dma_space end.

(** The registers of a context: on its CPU while it runs, and otherwise in its save area. *)
Definition has_registers (h : hardware) (c : context) (file : registers) : Prop :=
  (exists cpu, context_on h cpu = c /\ live h (Cpu cpu) = file) \/
  ((forall cpu, context_on h cpu <> c) /\ saved h c = file).

(** Where a fresh walk of a space's tables leads. *)
Definition translate (p : platform) (h : hardware) (space address : Z) : option Z :=
  option_map host_address (walk (format_of p space) (ram h) false (root_of p space) address).

Definition entry_address (p : platform) (table index : Z) : Z := table_address p table + 8 * index.

Definition tables_hold (p : platform) (ram : bytes) (words : Z -> Z -> Z) : Prop :=
  forall table index, 0 <= table < table_count -> 0 <= index < table_entries ->
    word_at ram (entry_address p table index) = words table index.
