(** What each of the monitor's effects does to the hardware. For all but the two stores, this is
    the contract of the glue's function of that name, and is trusted. *)

From Amphibox.Spec Require Export Machine.Hardware.

(** The world switch exchanges the whole register file (APM 15.5.1 and 15.6; SDM, "VM Entries"
    and "VM Exits"). It flushes nothing: the tag keeps translations apart. *)
Definition switch (cpu : Z) (next : control) (h : hardware) : hardware :=
  set_control cpu next
    (set_live (Cpu cpu) (saved h (context_of next))
       (set_saved (context_on h cpu) (live h (Cpu cpu)) h)).

(** [cpu] holds the monitor's lock. [answer] is what a channel says, and may be anything. *)
Definition perform_effect (p : platform) (cpu : Z) (answer : bytes) (e : effect) (h : hardware)
    : hardware :=
  match e with
  | SetOwner frame o => record_owner frame o h
  | WriteEntry table index word => set_ram (write_word (ram h) (entry_address p table index) word) h
  (* No later access, by any CPU or device, uses an entry with this tag that is cached now (APM
     15.16.1; INVEPT in SDM, "Operations that Invalidate Cached Mappings"; AMD-Vi 2.4; VT-d 6.5). *)
  | Flush space => set_tlb (fun a entry => negb (tag entry =? space) && tlb h a entry) h
  | Zero frame => set_ram (overwrite (ram h) (frame * frame_size) frame_size (fun _ => 0)) h
  | Copy destination source length =>
      set_ram (overwrite (ram h) destination length (fun offset => ram h (source + offset))) h
  | HashStart d => set_measured d [] h
  | HashWord d word => set_measured d (measured h d ++ bytes_at (word_bytes word) 0 8) h
  | HashFrame d frame => set_measured d (measured h d ++ frame_content (ram h) frame) h
  | WipeVcpu d v => set_saved (Vcpu d v) blank h
  | StartVcpu d v entry => set_saved (Vcpu d v) (start_registers v entry) h
  (* APM 15.21.4; SDM, "Event Injection". *)
  | Inject d v vector =>
      set_saved (Vcpu d v) (update (saved h (Vcpu d v)) (pending_interrupt vector) 1) h
  | Enter d v space root =>
      switch cpu {| context_of := Vcpu d v; control_tag := space; control_root := root |} h
  | Leave reason first second third =>
      set_live (Cpu cpu) (with_exit reason first second third (saved h (OsOn cpu)))
        (switch cpu (os_control p cpu) h)
  | Send d channel address length =>
      set_sent ((d, channel, bytes_at (ram h) address length) :: sent h) h
  | Receive _ _ address capacity => set_ram (overwrite (ram h) address capacity answer) h
  | Answer d v word =>
      set_saved (Vcpu d v) (update (update (saved h (Vcpu d v)) answer_word word) answered 1) h
  end.
