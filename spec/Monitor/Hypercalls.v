(** The hypercalls. Each is a total function of the monitor's state and of 64-bit arguments.
    [Monitor.Interface] numbers them and says who may call which. *)

From Amphibox.Spec Require Export Monitor.Tables.

(** * Moving a frame

    Whoever loses a frame loses its cached translations too, before anything is done with the
    content. Otherwise the loser could write to the frame after it was zeroed or measured. *)

Definition point_os_at (p : platform) (frame target : Z) : list effect :=
  [map_page p os_space frame (Some target); map_page p dma_space frame (Some target);
   Flush os_space; Flush dma_space].

Definition unmap (p : platform) (d page : Z) : list effect :=
  [map_page p (domain_space d) page None; Flush (domain_space d)].

Definition scrub_and_return (p : platform) (d page frame : Z) : list effect :=
  unmap p d page ++ [Zero frame; SetOwner frame Os] ++ point_os_at p frame frame.

Definition attach (d page frame : Z) (o : owner) (s : state) : state :=
  set_frame d page (Some frame) (set_owner frame o s).

Definition detach (d page frame : Z) (s : state) : state :=
  set_frame d page None (set_owner frame Os s).

(** * Buffers

    A buffer lies within one frame, so that one owner check covers all of it. *)

Definition within_frame (address length : Z) : bool :=
  address mod frame_size + length <=? frame_size.

Definition physical (frame address : Z) : Z := frame * frame_size + address mod frame_size.

(** * Calls of the OS *)

Definition create (s : state) (d kind debug : Z) : outcome :=
  require (d <? domain_count) && (kind <=? kind_jail) && (debug <=? 1) else BadArgument;;
  require in_phase s d Free else WrongState;;
  Done (set_domain d {| phase_of := Building; kind_of := kind; vcpus_of := 0; debug_of := debug;
                        entry_of := 0; loaded_of := [] |} s)
       [HashStart d; HashWord d kind; HashWord d debug].

(** The OS gives a frame with its content, which is measured together with its place. *)
Definition load (p : platform) (s : state) (d page frame : Z) : outcome :=
  require (d <? domain_count) && (page <? page_count) && (frame <? frame_count) else BadArgument;;
  require in_phase s d Building else WrongState;;
  require negb (is_jail s d) else WrongKind;;
  require owned_by_os s frame else NotOwner;;
  require is_none (frame_at s d page) else AddressInUse;;
  Done (set_domain d (with_loaded page frame (domain_of s d)) (attach d page frame (Private d) s))
       (point_os_at p frame (sink p) ++
        [HashWord d record_load; HashWord d page; SetOwner frame (Private d); HashFrame d frame;
         map_page p (domain_space d) page (Some frame)]).

(** Closes the measurement. Every vCPU starts at [entry] and knows its own number. *)
Definition launch (s : state) (d entry vcpus : Z) : outcome :=
  require (d <? domain_count) && (entry <? entry_limit) else BadArgument;;
  require (0 <? vcpus) && (vcpus <=? vcpu_count) else BadArgument;;
  require in_phase s d Building else WrongState;;
  Done (set_domain d (with_launch entry vcpus (domain_of s d)) s)
       ([HashWord d record_launch; HashWord d entry; HashWord d vcpus] ++
        map (fun v => StartVcpu d v entry) (below vcpus)).

(** The OS gives a zeroed frame to a sandbox that has run. The page must be unused, or the OS
    could replace the program's stack with zeros. *)
Definition grant (p : platform) (s : state) (d page frame : Z) : outcome :=
  require (d <? domain_count) && (page <? page_count) && (frame <? frame_count) else BadArgument;;
  require in_phase s d Running else WrongState;;
  require negb (is_jail s d) else WrongKind;;
  require owned_by_os s frame else NotOwner;;
  require is_none (frame_at s d page) else AddressInUse;;
  Done (attach d page frame (Private d) s)
       (point_os_at p frame (sink p) ++
        [Zero frame; SetOwner frame (Private d); map_page p (domain_space d) page (Some frame)]).

(** The OS shares a frame with a jail. *)
Definition lend (p : platform) (s : state) (d page frame : Z) : outcome :=
  require (d <? domain_count) && (page <? page_count) && (frame <? frame_count) else BadArgument;;
  require negb (in_phase s d Free) && negb (in_phase s d Stopped) else WrongState;;
  require is_jail s d else WrongKind;;
  require owned_by_os s frame else NotOwner;;
  require is_none (frame_at s d page) else AddressInUse;;
  Done (attach d page frame (Lent d) s)
       [SetOwner frame (Lent d); map_page p (domain_space d) page (Some frame)].

Definition timer_due (s : state) (now d v : Z) : bool :=
  negb (deadline s d v =? 0) && (deadline s d v <=? now).

(** This CPU runs a vCPU until that leaves. A timer fires at the first [run] at or after its
    deadline. So the OS can delay it for as long as it likes, but cannot fire it early. *)
Definition run (p : platform) (s : state) (cpu now d v buffer size : Z) : outcome :=
  require d <? domain_count else BadArgument;;
  require in_phase s d Ready || in_phase s d Running else WrongState;;
  require v <? vcpus_of (domain_of s d) else BadArgument;;
  require negb (busy s d v) else Busy;;
  require (buffer / frame_size <? frame_count) && within_frame buffer size else BadArgument;;
  require owned_by_os s (buffer / frame_size) else NotOwner;;
  let stay := {| visited_domain := d; visited_vcpu := v; buffer_address := buffer;
                 buffer_size := size |} in
  let next := set_visit cpu (Some stay)
                (set_busy d v true (set_domain d (with_phase Running (domain_of s d)) s)) in
  let enter := Enter d v (domain_space d) (root_of p (domain_space d)) in
  if timer_due s now d v
  then Done (set_deadline d v 0 next) [Inject d v timer_vector; enter]
  else Done next [enter].

(** Answers one outstanding request, once. Place and bound come from the request. *)
Definition reply (s : state) (d slot source length : Z) : outcome :=
  require (d <? domain_count) && (slot <? slot_count) else BadArgument;;
  require in_phase s d Running else WrongState;;
  obtain area from request_at s d slot else NoRequest;;
  require length <=? reply_capacity area else TooLong;;
  require (source / frame_size <? frame_count) && within_frame source length else BadArgument;;
  require owned_by_os s (source / frame_size) else NotOwner;;
  obtain frame from frame_at s d (reply_address area / frame_size) else NotMapped;;
  Done (set_request d slot None s) [Copy (physical frame (reply_address area)) source length].

(** The OS interrupts a jail. A sandbox gets no interrupt but its own timer. *)
Definition interrupt (s : state) (d v vector : Z) : outcome :=
  require d <? domain_count else BadArgument;;
  require (first_interrupt_vector <=? vector) && (vector <? vector_count) else BadArgument;;
  require in_phase s d Running else WrongState;;
  require is_jail s d else WrongKind;;
  require v <? vcpus_of (domain_of s d) else BadArgument;;
  require negb (busy s d v) else Busy;;
  Done s [Inject d v vector].

(** The OS plays a jail's devices. It gives the word with which an access that the jail was
    forbidden is to end. A sandbox takes no word but a reply. *)
Definition answer_jail (s : state) (d v word : Z) : outcome :=
  require d <? domain_count else BadArgument;;
  require in_phase s d Running else WrongState;;
  require is_jail s d else WrongKind;;
  require v <? vcpus_of (domain_of s d) else BadArgument;;
  require negb (busy s d v) else Busy;;
  Done s [Answer d v word].

(** No vCPU may be running, or the OS could take frames away one by one and learn from the
    faults which of them the sandbox uses. *)
Definition stop (s : state) (d : Z) : outcome :=
  require d <? domain_count else BadArgument;;
  require negb (in_phase s d Free) && negb (in_phase s d Stopped) else WrongState;;
  require negb (existsb (busy s d) (below vcpu_count)) else Busy;;
  Done (set_domain d (with_phase Stopped (domain_of s d)) s) [].

(** Takes one frame back: from a jail at any time, from a sandbox once it is stopped. One frame
    a call bounds the time for which a CPU is kept from its interrupts. *)
Definition reclaim (p : platform) (s : state) (d page : Z) : outcome :=
  require (d <? domain_count) && (page <? page_count) else BadArgument;;
  obtain frame from frame_at s d page else NotMapped;;
  if is_jail s d
  then Done (detach d page frame s) (unmap p d page ++ [SetOwner frame Os])
  else
    require in_phase s d Stopped else WrongState;;
    Done (detach d page frame s) (scrub_and_return p d page frame).

(** Frees the domain's number. Its next user inherits no request, timer, register, measurement
    or cached translation. *)
Definition destroy (s : state) (d : Z) : outcome :=
  require d <? domain_count else BadArgument;;
  require in_phase s d Stopped else WrongState;;
  require negb (existsb (fun page => negb (is_none (frame_at s d page))) (below page_count))
    else Busy;;
  Done (set_domain d free_domain (clear_requests_and_timers d s))
       (map (WipeVcpu d) (below vcpu_count) ++ [HashStart d; Flush (domain_space d)]).

(** * Calls of a domain

    [stay] is the calling CPU's visit, so a domain can name no other domain. *)

Definition end_visit (cpu : Z) (stay : visit) (s : state) : state :=
  set_visit cpu None (set_busy (visited_domain stay) (visited_vcpu stay) false s).

(** Copies a request to the call buffer and returns to the OS. The buffer's owner is checked
    again, as another CPU may have given the frame away since [run]. *)
Definition request (s : state) (cpu : Z) (stay : visit) (slot address length capacity : Z)
    : outcome :=
  let d := visited_domain stay in
  require negb (is_jail s d) else WrongKind;;
  require (slot <? slot_count) && (address / frame_size <? page_count) else BadArgument;;
  require within_frame address length && within_frame address capacity else BadArgument;;
  require is_none (request_at s d slot) else Busy;;
  obtain frame from frame_at s d (address / frame_size) else NotMapped;;
  require length <=? buffer_size stay else TooLong;;
  require owned_by_os s (buffer_address stay / frame_size) else NotOwner;;
  let area := {| reply_address := address; reply_capacity := capacity |} in
  Done (end_visit cpu stay (set_request d slot (Some area) s))
       [Copy (buffer_address stay) (physical frame address) length;
        Leave exit_request slot length capacity].

(** Returns to the OS with two words, and with the deadline by which the vCPU wants to run
    again. The glue also calls this for an interrupt or a fault. *)
Definition yield (s : state) (cpu : Z) (stay : visit) (code detail : Z) : outcome :=
  Done (end_visit cpu stay s)
       [Leave exit_yielded code detail (deadline s (visited_domain stay) (visited_vcpu stay))].

(** Gives a frame back, and tells the OS. A request that points into the page stays outstanding:
    its reply is refused for now, and lands in the next frame that is granted there. *)
Definition release (p : platform) (s : state) (cpu : Z) (stay : visit) (page : Z) : outcome :=
  let d := visited_domain stay in
  require negb (is_jail s d) else WrongKind;;
  require page <? page_count else BadArgument;;
  obtain frame from frame_at s d page else NotMapped;;
  Done (end_visit cpu stay (detach d page frame s))
       (scrub_and_return p d page frame ++ [Leave exit_released page 0 0]).

(** Sets or clears the timer of any of the caller's vCPUs. *)
Definition set_timer (s : state) (stay : visit) (v time : Z) : outcome :=
  require v <? vcpus_of (domain_of s (visited_domain stay)) else BadArgument;;
  Done (set_deadline (visited_domain stay) v time s) [].

(** Flushes the caller's translations on every CPU. The OS has no part in it, so cannot drop it. *)
Definition flush (s : state) (stay : visit) : outcome :=
  Done s [Flush (domain_space (visited_domain stay))].

Definition channel_served (p : platform) (channel : Z) : bool :=
  (channel =? channel_micro_tpm) && (channels p mod 2 =? 1)
  || (channel =? channel_console) && (channels p / 2 mod 2 =? 1).

(** Sends bytes to the micro-TPM or the console, whose answer overwrites them. *)
Definition exchange (p : platform) (s : state) (stay : visit) (channel address length capacity : Z)
    : outcome :=
  let d := visited_domain stay in
  require negb (is_jail s d) else WrongKind;;
  require channel_served p channel else Unavailable;;
  require address / frame_size <? page_count else BadArgument;;
  require within_frame address length && within_frame address capacity else BadArgument;;
  obtain frame from frame_at s d (address / frame_size) else NotMapped;;
  Done s [Send d channel (physical frame address) length;
          Receive d channel (physical frame address) capacity].
