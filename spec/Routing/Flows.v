(** Where data can flow, over any sequence of calls of the extracted matcher, descriptor table and
    marshaler.

    Beside the real arrays, a world has labels that no program reads. They say what each name,
    handle and descriptor really stands for, and they follow the object: opening copies a name's
    label, binding a handle's, and a rename those of a whole tree. The programs know only rules and
    routes. The theorem is that the two never come apart.

    Hand-written code chooses the calls, and here it may choose any. It is trusted to make them at
    all: docs/routing.md lists those steps. *)

From Amphibox.Spec Require Export Syscalls.Routes Routing.Matching.
From Amphibox.Spec Require Syscalls.Marshaling.

Module Frame := Amphibox.Extracted.Marshaler.Arrays.
Module Marshaler := Amphibox.Extracted.Marshaler.Language.

(** * Labels *)

Inductive data_label :=
| Private     (* Linux must not learn it *)
| Public      (* the rules give it to Linux *)
| Encrypted.  (* a file in which Linux stores a secure folder *)

Definition label_by (route : Z) : data_label :=
  if target_of route =? to_linux then Public
  else if target_of route =? to_backing then Encrypted else Private.

Record world :=
  { shared : memory;
    tables : Z -> Z -> Z -> Z;  (* each process's [Entries] *)
    of_name : Z -> list Z -> data_label;  (* by kind *)
    of_handle : Z -> data_label;
    of_descriptor : Z -> Z -> data_label }.

(** A path with a dot or a double slash might lead anywhere. *)
Definition meant (w : world) (kind : Z) (name : list Z) : data_label :=
  if is_acceptable kind name then of_name w kind name else Private.

(** Under the name of a backing file Linux has only that. *)
Definition found_by_linux (w : world) (path : list Z) : data_label :=
  match meant w rule_backing path with Encrypted => Encrypted | _ => meant w rule_path path end.

Definition first_world (rules : list rule) (m : memory) : world :=
  {| shared := fun a => match a with Entries | Routes | Namings => fun _ _ => 0 | _ => m a end;
     tables := fun _ _ _ => 0;
     of_name := fun kind name => label_by (matched_route rules kind name);
     of_handle := fun _ => Private;
     of_descriptor := fun _ _ => Private |}.

(** * Flows *)

Inductive flow :=
| Shown (resource : data_label)     (* a request names it, and may hold any of its data *)
| Written (descriptor : data_label). (* the program's own bytes, secret or not, go through it *)

Definition is_harmless (one : flow) : Prop :=
  match one with Shown l => l <> Private | Written l => l = Public end.

(** * Actions *)

Inductive action :=
| Opens (handle kind : Z) (name : list Z)
| Accepts (handle listener : Z)
| Releases (handle : Z)
| Binds (process descriptor handle flag : Z)  (* dup, close, each step of fork, SCM_RIGHTS *)
| Moves (from to : list Z)                    (* rename or link *)
| Calls (f : form) (frame : Marshaler.memory) (* for any reason, such as a write-back *)
| Writes (process descriptor : Z) (f : form) (frame : Marshaler.memory).

Definition process_limit := 2 ^ 32.

Definition is_a_call (f : form) (frame : Marshaler.memory) : Prop :=
  WellFormed.well_formed f /\ Marshaling.holds_form f frame /\
  forall i, 0 <= i < argument_count -> is_word (frame Frame.Words i 0).

(** Only that numbers are words, and that a frame holds its form. *)
Definition is_well_typed (a : action) : Prop :=
  match a with
  | Opens handle kind _ | Accepts handle kind => is_word handle /\ is_word kind
  | Releases handle => is_word handle
  | Binds process descriptor handle flag =>
      0 <= process < process_limit /\ is_word descriptor /\ is_word handle /\ is_word flag
  | Moves _ _ => True
  | Calls f frame => is_a_call f frame
  | Writes process descriptor f frame =>
      0 <= process < process_limit /\ is_word descriptor /\ is_a_call f frame
  end.

(** * Steps

    They take the programs as a parameter, so that an example can plant a fault. *)

Record programs := { opening : function; binding : function; moving : function; admitting : function }.

Definition real_programs : programs :=
  {| opening := Programs.route_open; binding := Programs.table_bind;
     moving := Matcher.rules_judge_move; admitting := Matcher.rules_admit |}.

Local Notation "x <- first ;; rest" := (match first with Some x => rest | None => None end)
  (at level 100, first at next level, rest at level 200, only parsing).

Definition invoke (f : function) (words : list Z) (m : memory) : option (Z * memory) :=
  done <- apply f words m [];; result <- returned done;; Some (result, final_memory done).

Definition asking (w : world) (first second : list Z) : memory :=
  fun a => match a with
           | Names => fun row => entry (if row =? 0 then first else second)
           | _ => shared w a
           end.

Definition seen_by (w : world) (process : Z) : memory :=
  fun a => match a with Entries => tables w process | _ => shared w a end.

(** If the table agrees, the handle now stands for something with this label. *)
Definition reopened (w : world) (handle : Z) (l : data_label) (outcome : option (Z * memory)) :=
  outcome <- outcome;;
  let '(done, m) := outcome in
  Some ({| shared := m; tables := tables w; of_name := of_name w;
           of_handle := if done =? 0 then of_handle w else update (of_handle w) handle l;
           of_descriptor := of_descriptor w |}, @nil flow).

Definition rebound (w : world) (process descriptor handle : Z) (m : memory) : world :=
  {| shared := m; tables := update (tables w) process (m Entries);
     of_name := of_name w; of_handle := of_handle w;
     of_descriptor := if handle_of m descriptor =? handle
                      then update2 (of_descriptor w) process descriptor (of_handle w handle)
                      else of_descriptor w |}.

Definition moved (w : world) (from to : list Z) : world :=
  {| shared := shared w; tables := tables w;
     of_name := fun kind path =>
       of_name w kind (if (kind =? rule_path) && is_within to path
                       then from ++ skipn (List.length to) path else path);
     of_handle := of_handle w; of_descriptor := of_descriptor w |}.

Definition is_descriptor (a : argument) : bool := match a with Descriptor _ => true | _ => false end.

(** The handles and paths of the request that leaves, as they stand in it, or none if the marshaler
    or the matcher refuses. The marshaler's rights are the table's routes. *)
Definition crossing (p : programs) (w : world) (f : form) (frame : Marshaler.memory) :=
  let rights a := match a with Frame.Rights => shared w Routes | _ => frame a end in
  done <- Marshaler.apply Marshal.marshal_request [] rights [];;
  status <- Marshaler.returned done;;
  let m := Marshaler.final_memory done in
  let those test := filter (fun i => test (argument_at f i)) (below argument_count) in
  let path_at i :=
    slice (Frame.vector (m Frame.Request)) (m Frame.InputPlaces i 0) (m Frame.Values i 0 - 1) in
  let is_admitted path :=
    match invoke (admitting p) [size_of path] (asking w path []) with
    | Some (0, _) => false
    | _ => true
    end in
  let paths := map path_at (those WellFormed.is_path) in
  Some (if (status =? Encoding.marshal_ok) && forallb is_admitted paths
        then (map (Frame.vector (m Frame.Values)) (those is_descriptor), paths) else ([], [])).

Definition shown (w : world) (sent : list Z * list (list Z)) : list flow :=
  map Shown (map (of_handle w) (fst sent) ++ map (found_by_linux w) (snd sent)).

(** A write takes its handle from the table, whatever else is in its frame. *)
Definition addressed (f : form) (handle : Z) (frame : Marshaler.memory) : Marshaler.memory :=
  fun a => match a with
           | Frame.Words => fun i j => if is_descriptor (argument_at f i) then handle else frame a i j
           | _ => frame a
           end.

(** [None] if a program goes wrong. *)
Definition act (p : programs) (w : world) (a : action) : option (world * list flow) :=
  match a with
  | Opens handle kind name =>
      reopened w handle (meant w kind name)
        (invoke (opening p) [handle; kind; size_of name] (asking w name []))
  | Accepts handle listener =>
      reopened w handle (of_handle w listener)
        (invoke Programs.route_inherit [handle; listener] (shared w))
  | Releases handle => reopened w handle Private (invoke Programs.route_release [handle] (shared w))
  | Binds process descriptor handle flag =>
      done <- invoke (binding p) [descriptor; handle; flag] (seen_by w process);;
      Some (rebound w process descriptor handle (snd done), [])
  | Moves from to =>
      done <- invoke (moving p) [size_of from; size_of to] (asking w from to);;
      Some (if fst done =? move_allowed then moved w from to else w, [])
  | Calls f frame => sent <- crossing p w f frame;; Some (w, shown w sent)
  | Writes process descriptor f frame =>
      done <- invoke Programs.table_handle [descriptor] (seen_by w process);;
      sent <- crossing p w f (addressed f (fst done) frame);;
      Some (w, map (fun _ => Written (of_descriptor w process descriptor)) (fst sent) ++ shown w sent)
  end.

Fixpoint flows_of (p : programs) (w : world) (actions : list action) : option (list flow) :=
  match actions with
  | [] => Some []
  | a :: later =>
      next <- act p w a;; rest <- flows_of p (fst next) later;; Some (snd next ++ rest)
  end.

(** No request names anything private, by a handle or by a path. So Linux gets such data only in a
    secure folder's backing file, which no descriptor can name, or if the program itself writes it to
    a descriptor that was opened on a name that the rules give to Linux. *)
Definition keeps_private_data (p : programs) : Prop :=
  forall rules m actions, holds_rules rules m -> Forall is_well_typed actions ->
  exists flows, flows_of p (first_world rules m) actions = Some flows /\ Forall is_harmless flows.
