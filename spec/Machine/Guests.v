(** What a CPU in guest mode, or a device, can do by itself. There is no instruction set: any
    program, in any ring and with any page tables of its own, is some sequence of these moves. *)

From Amphibox.Spec Require Export Machine.Hardware.

Inductive move :=
| Compute (change : registers -> registers)
| ReadClock (register : Z)
| Fill (address : Z) (dirty : bool)   (** caches a walk, at any time, needed or not *)
| Read (through : cached) (register : Z)
| Write (through : cached) (register : Z).

(** A CPU walks from its guest's nested root (APM 15.25.5). An IOMMU sends every device to the one
    set of DMA tables (AMD-Vi 2.2.2, VT-d 3.4). With no IOMMU a device reaches any address. *)
Definition walk_for (p : platform) (iommu : bool) (h : hardware) (a : agent) (dirty : bool)
    (address : Z) : option translation :=
  match a with
  | Cpu cpu => walk (nested_format p) (ram h) dirty (control_root (control_of h cpu)) address
  | DmaDevice _ =>
      if iommu then walk (dma_format p) (ram h) dirty (root_of p dma_space) address
      else Some {| host_address := address; may_read := true; may_write := true; marks := [] |}
  end.

(** An access consults the TLB alone, so it works for as long as a stale entry stays: hardware
    does not watch the tables (APM 15.16.1; SDM, "Caching Translation Information"; VT-d 6.5). *)
Definition hits (h : hardware) (a : agent) (entry : cached) : bool :=
  tlb h a entry && (tag entry =? tag_of h a).

Definition set_cached (a : agent) (entry : cached) (present : bool) (h : hardware) : hardware :=
  set_tlb (fun b other => if same_agent b a && same_cached other entry then present
                          else tlb h b other) h.

Definition make_move (p : platform) (iommu : bool) (a : agent) (what : move) (h : hardware)
    : option hardware :=
  match what with
  | Compute change => Some (set_live a (change (live h a)) h)
  | ReadClock register => Some (set_live a (update (live h a) register (clock h)) h)
  | Fill address dirty =>
      option_map
        (fun found =>
           set_cached a {| tag := tag_of h a; guest := address; host := host_address found;
                           readable_by := may_read found; writable_by := may_write found |} true
             (set_ram (fold_left (fun ram '(place, word) => write_word ram place word)
                                 (marks found) (ram h)) h))
        (walk_for p iommu h a dirty address)
  | Read entry register =>
      if hits h a entry && readable_by entry
      then Some (set_live a (update (live h a) register (ram h (host entry))) h)
      else None
  | Write entry register =>
      if hits h a entry && writable_by entry
      then Some (set_ram (update (ram h) (host entry) (live h a register mod 256)) h)
      else None
  end.
