(** The programs of the hypercalls that a domain makes. [Spec.Monitor.Hypercalls] has the reason
    for each check. *)

From Amphibox.Extracted Require Export Monitor.OsCalls.

Local Open Scope string_scope.
Local Open Scope program_scope.

Definition leave_vcpu := Procedure "leave_vcpu"
  "Returns this CPU to the OS, with a reason and three words."
  ["cpu"; "reason"; "first"; "second"; "third"] (
  set VcpuBusy.[CpuDomain.["cpu"], CpuVcpu.["cpu"]] := 0;;
  call forget_visit ("cpu");;
  perform DoLeave ("reason", "first", "second", "third")).

Definition hypercall_request := Procedure "hypercall_request"
  "Copies length bytes to the call buffer and returns to the OS. A reply of at most capacity bytes may then overwrite them."
  ["cpu"; "slot"; "address"; "length"; "capacity"] (
  const "domain" := CpuDomain.["cpu"];;
  const "buffer" := CpuBuffer.["cpu"];;
  refuse WRONG_KIND if DomainKind.["domain"] == KIND_JAIL;;
  refuse BAD_ARGUMENT if "slot" >= SLOT_COUNT \/ "address" >= NO_ADDRESS;;
  refuse BAD_ARGUMENT if leaves_frame "address" "length";;
  refuse BAD_ARGUMENT if leaves_frame "address" "capacity";;
  refuse BUSY if ReplyAddress.["domain", "slot"] != NO_ADDRESS;;
  const "frame" := FrameAt.["domain", "address" / FRAME_SIZE];;
  refuse NOT_MAPPED if "frame" >= NO_FRAME;;
  refuse TOO_LONG if "length" > CpuBufferSize.["cpu"];;
  refuse NOT_OWNER if FrameOwner.["buffer" / FRAME_SIZE] != OWNER_OS;;
  set ReplyAddress.["domain", "slot"] := "address";;
  set ReplyCapacity.["domain", "slot"] := "capacity";;
  perform DoCopy ("buffer", "frame" * FRAME_SIZE + "address" mod FRAME_SIZE, "length");;
  call leave_vcpu ("cpu", EXIT_REQUEST, "slot", "length", "capacity");;
  Return OK).

Definition hypercall_yield := Procedure "hypercall_yield"
  "Returns to the OS with two words and the deadline of this vCPU's timer."
  ["cpu"; "code"; "detail"] (
  const "deadline" := VcpuDeadline.[CpuDomain.["cpu"], CpuVcpu.["cpu"]];;
  call leave_vcpu ("cpu", EXIT_YIELDED, "code", "detail", "deadline");;
  Return OK).

Definition hypercall_release := Procedure "hypercall_release"
  "Gives the frame at a page back, zeroed, and returns to the OS."
  ["cpu"; "page"] (
  const "domain" := CpuDomain.["cpu"];;
  refuse WRONG_KIND if DomainKind.["domain"] == KIND_JAIL;;
  refuse BAD_ARGUMENT if "page" >= PAGE_COUNT;;
  const "frame" := FrameAt.["domain", "page"];;
  refuse NOT_MAPPED if "frame" >= NO_FRAME;;
  call return_private_frame ("domain", "page", "frame");;
  call leave_vcpu ("cpu", EXIT_RELEASED, "page", 0, 0);;
  Return OK).

Definition hypercall_set_timer := Procedure "hypercall_set_timer"
  "Sets the timer of one of the caller's vCPUs, or clears it with 0. The first run at or after the deadline delivers the timer's interrupt."
  ["cpu"; "vcpu"; "deadline"] (
  const "domain" := CpuDomain.["cpu"];;
  refuse BAD_ARGUMENT if "vcpu" >= DomainVcpus.["domain"];;
  set VcpuDeadline.["domain", "vcpu"] := "deadline";;
  Return OK).

Definition hypercall_flush := Procedure "hypercall_flush"
  "Drops the caller's cached translations on every CPU."
  ["cpu"] (
  perform DoFlush (SPACE_FIRST_DOMAIN + CpuDomain.["cpu"]);;
  Return OK).

Definition hypercall_exchange := Procedure "hypercall_exchange"
  "Sends length bytes to a channel of the hypervisor, whose answer of at most capacity bytes overwrites them."
  ["cpu"; "channel"; "address"; "length"; "capacity"] (
  const "domain" := CpuDomain.["cpu"];;
  refuse WRONG_KIND if DomainKind.["domain"] == KIND_JAIL;;
  refuse UNAVAILABLE if "channel" > CHANNEL_CONSOLE;;
  refuse UNAVAILABLE if "channel" == CHANNEL_MICRO_TPM /\ (value_of Channels) mod 2 == 0;;
  refuse UNAVAILABLE if "channel" == CHANNEL_CONSOLE /\ (value_of Channels / 2) mod 2 == 0;;
  refuse BAD_ARGUMENT if "address" >= NO_ADDRESS;;
  refuse BAD_ARGUMENT if leaves_frame "address" "length";;
  refuse BAD_ARGUMENT if leaves_frame "address" "capacity";;
  const "frame" := FrameAt.["domain", "address" / FRAME_SIZE];;
  refuse NOT_MAPPED if "frame" >= NO_FRAME;;
  const "physical" := "frame" * FRAME_SIZE + "address" mod FRAME_SIZE;;
  perform DoSend ("domain", "channel", "physical", "length");;
  perform DoReceive ("domain", "channel", "physical", "capacity");;
  Return OK).
