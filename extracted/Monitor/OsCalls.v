(** The programs of the hypercalls that the OS makes. [Spec.Monitor.Hypercalls] has the reason
    for each check. *)

From Amphibox.Extracted Require Export Monitor.Setup.

Local Open Scope string_scope.
Local Open Scope program_scope.

Definition leaves_frame (address length : expression) : condition :=
  length > FRAME_SIZE - address mod FRAME_SIZE.

Definition hypercall_create := Procedure "hypercall_create"
  "Starts to build a domain under a free number. Its kind and debug flag open its measurement."
  ["domain"; "kind"; "debug"] (
  refuse BAD_ARGUMENT if "domain" >= DOMAIN_COUNT \/ "kind" > KIND_JAIL \/ "debug" > 1;;
  refuse WRONG_STATE if DomainPhase.["domain"] != PHASE_FREE;;
  set DomainPhase.["domain"] := PHASE_BUILDING;;
  set DomainKind.["domain"] := "kind";;
  set DomainVcpus.["domain"] := 0;;
  perform DoHashStart ("domain");;
  perform DoHashWord ("domain", "kind");;
  perform DoHashWord ("domain", "debug");;
  Return OK).

Definition hypercall_load := Procedure "hypercall_load"
  "Makes a frame private to a sandbox that is being built, and measures its place and content."
  ["domain"; "page"; "frame"] (
  refuse BAD_ARGUMENT if "domain" >= DOMAIN_COUNT \/ "page" >= PAGE_COUNT \/ "frame" >= FRAME_COUNT;;
  refuse WRONG_STATE if DomainPhase.["domain"] != PHASE_BUILDING;;
  refuse WRONG_KIND if DomainKind.["domain"] == KIND_JAIL;;
  refuse NOT_OWNER if FrameOwner.["frame"] != OWNER_OS;;
  refuse ADDRESS_IN_USE if FrameAt.["domain", "page"] != NO_FRAME;;
  call redirect_os ("frame", value_of SinkFrame);;
  perform DoHashWord ("domain", RECORD_LOAD);;
  perform DoHashWord ("domain", "page");;
  set FrameOwner.["frame"] := OWNER_PRIVATE + OWNER_TAGS * "domain";;
  perform DoHashFrame ("domain", "frame");;
  call attach_frame ("domain", "page", "frame");;
  Return OK).

Definition hypercall_launch := Procedure "hypercall_launch"
  "Closes a domain's measurement and readies its vCPUs to start at the entry point."
  ["domain"; "entry"; "vcpus"] (
  refuse BAD_ARGUMENT if "domain" >= DOMAIN_COUNT \/ "entry" >= ENTRY_LIMIT;;
  refuse BAD_ARGUMENT if "vcpus" == 0 \/ "vcpus" > VCPU_COUNT;;
  refuse WRONG_STATE if DomainPhase.["domain"] != PHASE_BUILDING;;
  set DomainPhase.["domain"] := PHASE_READY;;
  set DomainVcpus.["domain"] := "vcpus";;
  perform DoHashWord ("domain", RECORD_LAUNCH);;
  perform DoHashWord ("domain", "entry");;
  perform DoHashWord ("domain", "vcpus");;
  each "vcpu" under "vcpus" do
    perform DoStartVcpu ("domain", "vcpu", "entry")
  end;;
  Return OK).

Definition hypercall_grant := Procedure "hypercall_grant"
  "Zeroes a frame and makes it private to a sandbox that has run, at an unused page."
  ["domain"; "page"; "frame"] (
  refuse BAD_ARGUMENT if "domain" >= DOMAIN_COUNT \/ "page" >= PAGE_COUNT \/ "frame" >= FRAME_COUNT;;
  refuse WRONG_STATE if DomainPhase.["domain"] != PHASE_RUNNING;;
  refuse WRONG_KIND if DomainKind.["domain"] == KIND_JAIL;;
  refuse NOT_OWNER if FrameOwner.["frame"] != OWNER_OS;;
  refuse ADDRESS_IN_USE if FrameAt.["domain", "page"] != NO_FRAME;;
  call redirect_os ("frame", value_of SinkFrame);;
  perform DoZero ("frame");;
  set FrameOwner.["frame"] := OWNER_PRIVATE + OWNER_TAGS * "domain";;
  call attach_frame ("domain", "page", "frame");;
  Return OK).

Definition hypercall_lend := Procedure "hypercall_lend"
  "Shares a frame of the OS with a jail."
  ["domain"; "page"; "frame"] (
  refuse BAD_ARGUMENT if "domain" >= DOMAIN_COUNT \/ "page" >= PAGE_COUNT \/ "frame" >= FRAME_COUNT;;
  const "phase" := DomainPhase.["domain"];;
  refuse WRONG_STATE if "phase" == PHASE_FREE \/ "phase" == PHASE_STOPPED;;
  refuse WRONG_KIND if DomainKind.["domain"] != KIND_JAIL;;
  refuse NOT_OWNER if FrameOwner.["frame"] != OWNER_OS;;
  refuse ADDRESS_IN_USE if FrameAt.["domain", "page"] != NO_FRAME;;
  set FrameOwner.["frame"] := OWNER_LENT + OWNER_TAGS * "domain";;
  call attach_frame ("domain", "page", "frame");;
  Return OK).

Definition hypercall_run := Procedure "hypercall_run"
  "Runs a vCPU on this CPU until it leaves. Its request, if it makes one, goes to the buffer."
  ["cpu"; "now"; "domain"; "vcpu"; "buffer"; "size"] (
  refuse BAD_ARGUMENT if "domain" >= DOMAIN_COUNT;;
  const "phase" := DomainPhase.["domain"];;
  refuse WRONG_STATE if "phase" != PHASE_READY /\ "phase" != PHASE_RUNNING;;
  refuse BAD_ARGUMENT if "vcpu" >= DomainVcpus.["domain"];;
  refuse BUSY if VcpuBusy.["domain", "vcpu"] != 0;;
  refuse BAD_ARGUMENT if "buffer" >= PHYSICAL_LIMIT \/ leaves_frame "buffer" "size";;
  refuse NOT_OWNER if FrameOwner.["buffer" / FRAME_SIZE] != OWNER_OS;;
  const "deadline" := VcpuDeadline.["domain", "vcpu"];;
  const "space" := SPACE_FIRST_DOMAIN + "domain";;
  set DomainPhase.["domain"] := PHASE_RUNNING;;
  set VcpuBusy.["domain", "vcpu"] := 1;;
  set CpuDomain.["cpu"] := "domain";;
  set CpuVcpu.["cpu"] := "vcpu";;
  set CpuBuffer.["cpu"] := "buffer";;
  set CpuBufferSize.["cpu"] := "size";;
  when "deadline" != 0 /\ "deadline" <= "now" do
    set VcpuDeadline.["domain", "vcpu"] := 0;;
    perform DoInject ("domain", "vcpu", TIMER_VECTOR)
  end;;
  perform DoEnter ("domain", "vcpu", "space", value_of TableBase + "space" * TABLE_SIZE);;
  Return OK).

Definition hypercall_reply := Procedure "hypercall_reply"
  "Answers an outstanding request with no more bytes than it allowed, and frees its slot."
  ["domain"; "slot"; "source"; "length"] (
  refuse BAD_ARGUMENT if "domain" >= DOMAIN_COUNT \/ "slot" >= SLOT_COUNT;;
  refuse WRONG_STATE if DomainPhase.["domain"] != PHASE_RUNNING;;
  const "address" := ReplyAddress.["domain", "slot"];;
  refuse NO_REQUEST if "address" >= NO_ADDRESS;;
  refuse TOO_LONG if "length" > ReplyCapacity.["domain", "slot"];;
  refuse BAD_ARGUMENT if "source" >= PHYSICAL_LIMIT \/ leaves_frame "source" "length";;
  refuse NOT_OWNER if FrameOwner.["source" / FRAME_SIZE] != OWNER_OS;;
  const "frame" := FrameAt.["domain", "address" / FRAME_SIZE];;
  refuse NOT_MAPPED if "frame" >= NO_FRAME;;
  set ReplyAddress.["domain", "slot"] := NO_ADDRESS;;
  set ReplyCapacity.["domain", "slot"] := 0;;
  perform DoCopy ("frame" * FRAME_SIZE + "address" mod FRAME_SIZE, "source", "length");;
  Return OK).

Definition hypercall_interrupt := Procedure "hypercall_interrupt"
  "Makes an interrupt pending for a jail's vCPU."
  ["domain"; "vcpu"; "vector"] (
  refuse BAD_ARGUMENT if "domain" >= DOMAIN_COUNT;;
  refuse BAD_ARGUMENT if "vector" < FIRST_INTERRUPT_VECTOR \/ "vector" >= VECTOR_COUNT;;
  refuse WRONG_STATE if DomainPhase.["domain"] != PHASE_RUNNING;;
  refuse WRONG_KIND if DomainKind.["domain"] != KIND_JAIL;;
  refuse BAD_ARGUMENT if "vcpu" >= DomainVcpus.["domain"];;
  refuse BUSY if VcpuBusy.["domain", "vcpu"] != 0;;
  perform DoInject ("domain", "vcpu", "vector");;
  Return OK).

Definition hypercall_answer := Procedure "hypercall_answer"
  "Ends the access for which a jail's vCPU last yielded. If that was a read, it gets the word."
  ["domain"; "vcpu"; "word"] (
  refuse BAD_ARGUMENT if "domain" >= DOMAIN_COUNT;;
  refuse WRONG_STATE if DomainPhase.["domain"] != PHASE_RUNNING;;
  refuse WRONG_KIND if DomainKind.["domain"] != KIND_JAIL;;
  refuse BAD_ARGUMENT if "vcpu" >= DomainVcpus.["domain"];;
  refuse BUSY if VcpuBusy.["domain", "vcpu"] != 0;;
  perform DoAnswer ("domain", "vcpu", "word");;
  Return OK).

Definition has_busy_vcpu := Procedure "has_busy_vcpu"
  "Whether a CPU is running the domain."
  ["domain"] (
  each "vcpu" under VCPU_COUNT do
    when VcpuBusy.["domain", "vcpu"] != 0 do Return 1 end
  end;;
  Return 0).

Definition hypercall_stop := Procedure "hypercall_stop"
  "Stops a domain for good. None of its vCPUs may be on a CPU."
  ["domain"] (
  refuse BAD_ARGUMENT if "domain" >= DOMAIN_COUNT;;
  const "phase" := DomainPhase.["domain"];;
  refuse WRONG_STATE if "phase" == PHASE_FREE \/ "phase" == PHASE_STOPPED;;
  const "running" <- has_busy_vcpu ("domain");;
  refuse BUSY if "running" != 0;;
  set DomainPhase.["domain"] := PHASE_STOPPED;;
  Return OK).

Definition hypercall_reclaim := Procedure "hypercall_reclaim"
  "Takes one frame back: from a jail at any time, or zeroed from a sandbox that is stopped."
  ["domain"; "page"] (
  refuse BAD_ARGUMENT if "domain" >= DOMAIN_COUNT \/ "page" >= PAGE_COUNT;;
  const "frame" := FrameAt.["domain", "page"];;
  refuse NOT_MAPPED if "frame" >= NO_FRAME;;
  when DomainKind.["domain"] == KIND_JAIL do
    call detach_page ("domain", "page");;
    set FrameOwner.["frame"] := OWNER_OS;;
    Return OK
  end;;
  refuse WRONG_STATE if DomainPhase.["domain"] != PHASE_STOPPED;;
  call return_private_frame ("domain", "page", "frame");;
  Return OK).

Definition has_frames := Procedure "has_frames"
  "Whether the domain still maps a frame."
  ["domain"] (
  each "page" under PAGE_COUNT do
    when FrameAt.["domain", "page"] != NO_FRAME do Return 1 end
  end;;
  Return 0).

Definition hypercall_destroy := Procedure "hypercall_destroy"
  "Frees the number of a stopped domain that has no frames left, and wipes its registers."
  ["domain"] (
  refuse BAD_ARGUMENT if "domain" >= DOMAIN_COUNT;;
  refuse WRONG_STATE if DomainPhase.["domain"] != PHASE_STOPPED;;
  const "holding" <- has_frames ("domain");;
  refuse BUSY if "holding" != 0;;
  call free_domain_record ("domain");;
  each "vcpu" under VCPU_COUNT do
    perform DoWipeVcpu ("domain", "vcpu")
  end;;
  perform DoHashStart ("domain");;
  perform DoFlush (SPACE_FIRST_DOMAIN + "domain");;
  Return OK).
