(** What routing rules mean. A rule gives a route to one name of one kind. A path's rule also covers
    all that lies beneath it, and the longest wins. Any other name must match in every byte. *)

From Amphibox.Spec Require Export Syscalls.Bytes.

(** * Rules *)

Definition rule_path := 0.
Definition rule_backing := 1.       (* the path of a file in which Linux stores a secure folder *)
Definition rule_stream := 2.        (* "stdin", "stdout" or "stderr" *)
Definition rule_unix := 3.          (* the path of a socket, to connect to *)
Definition rule_unix_listener := 4. (* the same, to bind *)
Definition rule_server := 5.        (* a host and a port, to connect or send to *)
Definition rule_port := 6.          (* to bind *)
Definition rule_process := 7.       (* the path that starts a host process *)
Definition rule_kinds := 8.

Definition to_nothing := 0.  (* no rule applies *)
Definition to_linux := 1.
Definition to_private := 2.
Definition to_own := 3.      (* the runtime's, with nothing to hide, as /dev/null is *)
Definition to_trusted := 4.
Definition to_secure := 5.
Definition to_console := 6.
Definition to_handler := 7.
Definition to_deny := 8.
Definition to_backing := 9.
Definition to_refusal := 10. (* the name is not acceptable *)

(** A route is a target, and above it a number that tells one rule from another. *)
Definition target_limit := 16.
Definition target_of (route : Z) : Z := route mod target_limit.

Record rule := { rule_kind : Z; rule_name : list Z; rule_route : Z }.

(** * Names, which are any bytes *)

Definition name_size_limit := 4096.
Definition separator := 47.  (* "/" *)
Definition dot := 46.

Definition agree (count : Z) (one other : list Z) : bool :=
  all_below count (fun k => entry one k =? entry other k).

(** A component of the path ends before byte [k]. *)
Definition ends_at (path : list Z) (k : Z) : bool :=
  (k =? size_of path) || (entry path k =? separator).

(** The component that starts at byte [k] is empty, "." or "..". *)
Definition is_dots (path : list Z) (k : Z) : bool :=
  ends_at path k
  || (entry path k =? dot)
     && (ends_at path (k + 1) || (entry path (k + 1) =? dot) && ends_at path (k + 2)).

Definition spoils (path : list Z) (k : Z) : bool :=
  (entry path k =? 0) || (entry path k =? separator) && is_dots path (k + 1).

Definition is_canonical (path : list Z) : bool :=
  (entry path 0 =? separator)
  && ((size_of path =? 1) || negb (existsb (spoils path) (below (size_of path)))).

Definition is_acceptable (kind : Z) (name : list Z) : bool :=
  (kind <? rule_kinds) && (size_of name <? name_size_limit)
  && (negb (kind =? rule_path) || is_canonical name).

(** * Matching *)

(** By the first rule whose name is the first [size] bytes of [name]. *)
Definition exact_route (rules : list rule) (kind : Z) (name : list Z) (size : Z) : Z :=
  let is_it r :=
    (rule_kind r =? kind) && (size_of (rule_name r) =? size) && agree size (rule_name r) name in
  match find is_it rules with Some r => rule_route r | None => to_nothing end.

(** Tries the path, then each folder above it. Its first byte alone is the root. *)
Fixpoint longest_route (rules : list rule) (path : list Z) (count : nat) : Z :=
  match count with
  | O => to_nothing
  | S fewer =>
      let size := Z.of_nat count in
      let route := exact_route rules rule_path path size in
      if ((size =? 1) || ends_at path size) && negb (route =? to_nothing) then route
      else longest_route rules path fewer
  end.

Definition matched_route (rules : list rule) (kind : Z) (name : list Z) : Z :=
  if kind =? rule_path then longest_route rules name (List.length name)
  else exact_route rules kind name (size_of name).

Definition route_by (rules : list rule) (kind : Z) (name : list Z) : Z :=
  if is_acceptable kind name then matched_route rules kind name else to_refusal.

(** * What follows from a route *)

(** Whether a request may carry the path. *)
Definition may_forward (rules : list rule) (path : list Z) : bool :=
  (target_of (route_by rules rule_path path) =? to_linux)
  || (target_of (route_by rules rule_backing path) =? to_backing).

Definition is_within (folder path : list Z) : bool :=
  (size_of folder <=? size_of path) && ends_at path (size_of folder)
  && agree (size_of folder) path folder.

Definition is_beneath (folder : list Z) (r : rule) : bool :=
  (rule_kind r =? rule_path) && (size_of folder <? size_of (rule_name r))
  && is_within folder (rule_name r).

(** To move such a folder would change the route of something in it. The root never moves. *)
Definition is_pinned (rules : list rule) (folder : list Z) : bool :=
  (size_of folder <=? 1) || (name_size_limit <=? size_of folder)
  || existsb (is_beneath folder) rules.

Definition move_allowed := 0.
Definition move_across := 1.
Definition move_pinned := 2.

(** For [rename] and [link]. Each secure folder is a place of its own. *)
Definition move_verdict (rules : list rule) (from to : list Z) : Z :=
  let old := route_by rules rule_path from in
  let new := route_by rules rule_path to in
  if negb (target_of old =? target_of new) || (target_of old =? to_refusal)
     || (target_of old =? to_secure) && negb (old =? new)
  then move_across
  else if is_pinned rules from || is_pinned rules to then move_pinned else move_allowed.
