(** The language in which the system-call table is written.

    A forwarded call crosses from the service runtime to the launcher and back. Neither trusts the
    other, and each knows about the call only what its [form] says. *)

From Coq Require Export String.
From Amphibox.Spec Require Export Base.

(** The most bytes in one buffer, and in one string with its terminator. *)
Definition transfer_limit := 262144.
Definition text_limit := 4096.

(** * Rights

    The launcher opens every descriptor, so it knows which grant each came from. *)

Inductive right :=
| Read    (* any grant or standard stream *)
| Write   (* a read-write grant or a standard stream *)
| Change  (* a read-write grant: modes, owners and times of the caller's streams are not granted *)
| ChangeIf (flags : Z) (bits : Z).  (* [Change] if argument [flags] has one of [bits], else [Read] *)

(** * Paths

    A path crosses in canonical form: absolute, with no link, dot or empty component. The runtime
    follows links in the sandbox's view. The launcher follows none, and hands Linux one of these: *)

Inductive path_use :=
| Entry    (* the open parent and the last name, for a call that does not follow that name *)
| Removal  (* the same, but never a grant or its ancestor: moving one would move the policy *)
| Object.  (* the object itself, already open, for a call that would follow a link *)

(** * Structures *)

Inductive field :=
| Field (size : Z)
| Bounded (size : Z) (most : Z)  (* read as unsigned; a reply that exceeds [most] is impossible *)
| Padding (size : Z).            (* zero in both directions *)

Record structure := { structure_name : string; fields : list field }.

Definition field_size (f : field) : Z :=
  match f with Field size | Bounded size _ | Padding size => size end.

Definition structure_size (s : structure) : Z := fold_right Z.add 0 (map field_size (fields s)).

(** * Arguments

    An argument refers to another by its position, counted from 0. *)

Inductive content :=
| Bytes
| LinkTarget        (* not empty, and with no zero byte *)
| DirectoryRecords. (* each [linux_dirent64] fits, advances and holds one terminated name *)

Inductive argument :=
| Word                                (* any 64 bits *)
| Integer                             (* 32 bits: the rest of the register stays inside *)
| Constant (value : Z)                (* supplied by the launcher *)
| Command (value : Z)                 (* a constant that also selects this form of the call *)
| Flags (allowed : Z) (forced : Z)    (* other bits are refused; the launcher adds [forced] *)
| Masked (kept : Z)                   (* other bits are dropped *)
| Length (most : Z)                   (* clamped to [most] *)
| Descriptor (needs : right)          (* crosses as a handle that the runtime chose *)
| Base                                (* the launcher's directory for the [Path] that follows *)
| Path (use : path_use) (needs : right)
| Text                                (* a terminated string that the launcher does not resolve *)
| InBuffer (length : Z)
| OutBuffer (length : Z) (holds : content)  (* the result says how much of it is written *)
| InStruct (layout : structure)
| OutStruct (layout : structure)
| InOutStruct (layout : structure)
| PollRecords (count : Z).            (* [pollfd]s: only events that were asked for come back *)

(** * Results

    Any call may also fail with an error number from 1 to [last_error], and then writes nothing. *)

Definition last_error := 133.

Inductive result :=
| Zero
| AtMost (most : Z)
| AtMostArgument (length : Z)
| Creates   (* zero, and the handle that the request named is now open *)
| Closes.   (* zero; the handle in argument 0 is closed even after an error *)

Record form := { label : string; arguments : list argument; returns : result }.

(** * Rows *)

Inductive treatment :=
| Inside
    (* Answered by the runtime, perhaps with the forms of other rows: [open] is [openat]. *)
| Refused (error : Z)
| Forwarded (private_result : Z) (forms : list form)
    (* Needs no code of its own. On a descriptor that lives inside it gives [private_result]. *)
| Routed (forms : list form)
    (* The runtime answers for what lives inside, and uses these forms for the rest. *)
| Service (forms : list form).
    (* Not a call of Linux: the runtime asks, and the launcher itself answers. *)

Record row := { number : Z; name : string; treated : treatment }.

Definition forms_of (r : row) : list form :=
  match treated r with
  | Inside | Refused _ => []
  | Forwarded _ forms | Routed forms | Service forms => forms
  end.

(** Linux's numbers lie below this, and those of services do not. *)
Definition first_service := 512.
