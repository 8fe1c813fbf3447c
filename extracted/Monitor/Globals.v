(** The monitor's dialect: its global arrays, and the glue's operations. *)

From Coq Require Import String.
From Amphibox.Spec Require Export Monitor.Tables.

Inductive array :=
| RegionBase | RegionLength | RegionType
| TableBase | NestedFormat | DmaFormat | Channels | SinkFrame
| PageTables | FrameOwner
| DomainPhase | DomainKind | DomainVcpus | FrameAt | ReplyAddress | ReplyCapacity
| VcpuBusy | VcpuDeadline
| CpuDomain | CpuVcpu | CpuBuffer | CpuBufferSize.

Scheme Equality for array.

Definition arrays : list array :=
  [RegionBase; RegionLength; RegionType; TableBase; NestedFormat; DmaFormat; Channels; SinkFrame;
   PageTables; FrameOwner; DomainPhase; DomainKind; DomainVcpus; FrameAt; ReplyAddress;
   ReplyCapacity; VcpuBusy; VcpuDeadline; CpuDomain; CpuVcpu; CpuBuffer; CpuBufferSize].

Definition rows (a : array) : Z :=
  match a with
  | RegionBase | RegionLength | RegionType => region_limit
  | TableBase | NestedFormat | DmaFormat | Channels | SinkFrame => 1
  | PageTables => table_count
  | FrameOwner => frame_count
  | DomainPhase | DomainKind | DomainVcpus | FrameAt | ReplyAddress | ReplyCapacity
  | VcpuBusy | VcpuDeadline => domain_count
  | CpuDomain | CpuVcpu | CpuBuffer | CpuBufferSize => cpu_count
  end.

Definition columns (a : array) : Z :=
  match a with
  | PageTables => table_entries
  | FrameAt => page_count
  | ReplyAddress | ReplyCapacity => slot_count
  | VcpuBusy | VcpuDeadline => vcpu_count
  | _ => 1
  end.

(** Hardware shares the page tables, so a program may not read them back. *)
Definition readable (a : array) : bool := match a with PageTables => false | _ => true end.

(** The stores that the rest of the machine can notice. *)
Definition store_effects (a : array) (row column word : Z) : list effect :=
  match a with
  | FrameOwner => [SetOwner row (owner_of_code word)]
  | PageTables => [WriteEntry row column word]
  | _ => []
  end.

Inductive operation :=
| DoFlush | DoZero | DoCopy | DoHashStart | DoHashWord | DoHashFrame | DoWipeVcpu | DoStartVcpu
| DoInject | DoEnter | DoLeave | DoSend | DoReceive | DoAnswer.

Definition operations : list operation :=
  [DoFlush; DoZero; DoCopy; DoHashStart; DoHashWord; DoHashFrame; DoWipeVcpu; DoStartVcpu;
   DoInject; DoEnter; DoLeave; DoSend; DoReceive; DoAnswer].

Definition operation_effect (o : operation) (words : list Z) : option effect :=
  match o, words with
  | DoFlush, [space] => Some (Flush space)
  | DoZero, [frame] => Some (Zero frame)
  | DoCopy, [destination; source; length] => Some (Copy destination source length)
  | DoHashStart, [d] => Some (HashStart d)
  | DoHashWord, [d; word] => Some (HashWord d word)
  | DoHashFrame, [d; frame] => Some (HashFrame d frame)
  | DoWipeVcpu, [d; v] => Some (WipeVcpu d v)
  | DoStartVcpu, [d; v; entry] => Some (StartVcpu d v entry)
  | DoInject, [d; v; vector] => Some (Inject d v vector)
  | DoEnter, [d; v; space; root] => Some (Enter d v space root)
  | DoLeave, [reason; first; second; third] => Some (Leave reason first second third)
  | DoSend, [d; channel; address; length] => Some (Send d channel address length)
  | DoReceive, [d; channel; address; capacity] => Some (Receive d channel address capacity)
  | DoAnswer, [d; v; word] => Some (Answer d v word)
  | _, _ => None
  end.

Definition array_type := array.
Definition operation_type := operation.
Definition event := effect.

(** No operation has an answer, or touches an array. *)
Definition operate (o : operation) words (m : array -> Z -> Z -> Z) (t : list effect) :=
  match operation_effect o words with Some e => Some (0, m, t ++ [e]) | None => None end.

(** * Their names in C *)

Local Open Scope string_scope.

Definition array_name (a : array) : string :=
  match a with
  | RegionBase => "region_base"
  | RegionLength => "region_length"
  | RegionType => "region_type"
  | TableBase => "platform_table_base"
  | NestedFormat => "platform_nested_format"
  | DmaFormat => "platform_dma_format"
  | Channels => "platform_channels"
  | SinkFrame => "sink_frame"
  | PageTables => "page_tables"
  | FrameOwner => "frame_owner"
  | DomainPhase => "domain_phase"
  | DomainKind => "domain_kind"
  | DomainVcpus => "domain_vcpus"
  | FrameAt => "frame_at"
  | ReplyAddress => "reply_address"
  | ReplyCapacity => "reply_capacity"
  | VcpuBusy => "vcpu_busy"
  | VcpuDeadline => "vcpu_deadline"
  | CpuDomain => "cpu_domain"
  | CpuVcpu => "cpu_vcpu"
  | CpuBuffer => "cpu_buffer"
  | CpuBufferSize => "cpu_buffer_size"
  end.

Definition passed (a : array) : bool := false.
Definition context : option (string * string) := None.

(** The glue fills the memory map and needs the tables' address. The rest is [static]. *)
Definition exported (a : array) : bool :=
  match a with RegionBase | RegionLength | RegionType | PageTables => true | _ => false end.

(** The name under which a store is traced, for the arrays in [store_effects]. *)
Definition store_name (a : array) : option string :=
  match a with FrameOwner => Some "set_owner" | PageTables => Some "write_entry" | _ => None end.

Definition operation_signature (o : operation) : string * list string :=
  match o with
  | DoFlush => ("flush", ["space"])
  | DoZero => ("zero", ["frame"])
  | DoCopy => ("copy", ["destination"; "source"; "length"])
  | DoHashStart => ("hash_start", ["domain"])
  | DoHashWord => ("hash_word", ["domain"; "word"])
  | DoHashFrame => ("hash_frame", ["domain"; "frame"])
  | DoWipeVcpu => ("wipe_vcpu", ["domain"; "vcpu"])
  | DoStartVcpu => ("start_vcpu", ["domain"; "vcpu"; "entry"])
  | DoInject => ("inject", ["domain"; "vcpu"; "vector"])
  | DoEnter => ("enter", ["domain"; "vcpu"; "space"; "root"])
  | DoLeave => ("leave", ["reason"; "first"; "second"; "third"])
  | DoSend => ("send", ["domain"; "channel"; "address"; "length"])
  | DoReceive => ("receive", ["domain"; "channel"; "address"; "capacity"])
  | DoAnswer => ("answer", ["domain"; "vcpu"; "word"])
  end.
