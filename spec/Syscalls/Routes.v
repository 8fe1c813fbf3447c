(** What the extracted descriptor table guarantees: a descriptor has the route of the open file that
    it names, and no call changes that route while a descriptor of any process names the file. So no
    [dup], [close] or [fork] can make a file that lives inside pass as a [Descriptor]. *)

From Amphibox.Extracted Require Export Routes.Language.
From Amphibox.Extracted Require Routes.Programs.

Definition no_handle := handle_limit.

Definition handle_of (m : memory) (descriptor : Z) : Z :=
  if descriptor <? descriptor_limit then no_handle - m Entries descriptor 0 / 2 else no_handle.

Definition flag_of (m : memory) (descriptor : Z) : Z :=
  if descriptor <? descriptor_limit then m Entries descriptor 0 mod 2 else 0.

Definition route_of (m : memory) (handle : Z) : Z := m Routes handle 0.

Definition named_here (m : memory) (handle : Z) : Z :=
  sum_below descriptor_limit (fun descriptor => Z.b2z (handle_of m descriptor =? handle)).

(** [elsewhere] counts the descriptors of other processes that name each handle. Arrays of zeros
    are consistent, with none elsewhere. *)
Definition consistent (elsewhere : Z -> Z) (m : memory) : Prop :=
  (forall descriptor, 0 <= descriptor < descriptor_limit ->
    0 <= handle_of m descriptor <= no_handle) /\
  forall handle, 0 <= handle < handle_limit ->
    0 <= elsewhere handle < 2 ^ 63 /\ m Namings handle 0 = elsewhere handle + named_here m handle.

Definition is_named (elsewhere : Z -> Z) (m : memory) (handle : Z) : Prop :=
  0 < elsewhere handle \/
  exists descriptor, 0 <= descriptor < descriptor_limit /\ handle_of m descriptor = handle.

Definition looks_up (m : memory) : Prop :=
  forall descriptor open, is_word descriptor ->
  ends_with Programs.table_handle [descriptor] m (handle_of m descriptor) m [] /\
  ends_with Programs.table_flag [descriptor] m (flag_of m descriptor) m [] /\
  exists found, ends_with Programs.table_search [descriptor; open] m found m [] /\
    let suits other := handle_of m other = no_handle <-> open = 0 in
    (found = descriptor_limit \/ descriptor <= found < descriptor_limit /\ suits found) /\
    forall other, descriptor <= other < found -> ~ suits other.

Definition binds (elsewhere : Z -> Z) (m : memory) : Prop :=
  forall descriptor handle flag, is_word descriptor -> is_word handle -> is_word flag ->
  exists old m', ends_with Programs.table_bind [descriptor; handle; flag] m old m' [] /\
    consistent elsewhere m' /\ (forall a, a <> Entries -> a <> Namings -> m' a = m a) /\
    if (descriptor <? descriptor_limit) && (handle <=? no_handle) && (flag <=? 1)
       && ((handle =? no_handle) || negb (route_of m handle =? route_backing))
    then old = handle_of m descriptor /\
         forall other,
           (handle_of m' other, flag_of m' other)
           = if other =? descriptor then (handle, flag) else (handle_of m other, flag_of m other)
    else old = no_handle /\ m' = m.

Definition assigns (elsewhere : Z -> Z) (m : memory) : Prop :=
  forall handle route, is_word handle ->
  exists done m', ends_with Programs.route_assign [handle; route] m done m' [] /\
    consistent elsewhere m' /\ (forall a, a <> Routes -> m' a = m a) /\
    (done = 0 /\ m' = m /\ (handle_limit <= handle \/ is_named elsewhere m handle) \/
     done = 1 /\ ~ is_named elsewhere m handle /\
     forall other, route_of m' other = update (route_of m) handle route other).

Definition routes_are_stable : Prop :=
  consistent (fun _ => 0) (fun _ _ _ => 0) /\
  forall elsewhere m, consistent elsewhere m ->
    looks_up m /\ binds elsewhere m /\ assigns elsewhere m.
