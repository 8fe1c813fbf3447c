(* What Spec.Base's update, update2 and below are extracted to. They give the same results, faster.

   The specification's maps are functions, and each update wraps the last one, so a look-up would
   take longer with every hypercall. Here a map is a base function under one balanced tree. *)

module Tree = Map.Make (Z)

type 'a layers = { map : Z.t -> 'a; base : Z.t -> 'a; changes : 'a Tree.t }

(* A closure cannot be inspected, so one that [update] made gives its layers away when it is applied
   to [question]. That is compared by address, and is too large to be stored unboxed. *)
let question = Z.shift_left Z.one 64
let answer : Obj.t option ref = ref None

(* Some other function may pass the question on to a map, whose layers are then not its own. *)
let layers_of (map : Z.t -> 'a) : 'a layers =
  answer := None;
  ignore (map question);
  match Option.map Obj.obj !answer with
  | Some layers when layers.map == map -> layers
  | _ -> { map; base = map; changes = Tree.empty }

let update old key value =
  let { base; changes; _ } = layers_of old in
  let changes = Tree.add key value changes in
  let rec map other =
    if other == question then answer := Some (Obj.repr { map; base; changes });
    match Tree.find_opt other changes with
    | Some found -> found
    | None -> base other
  in
  map

(* Model.update2_by_rows is the reason. *)
let update2 map row column value = update map row (update (map row) column value)

let below bound = List.init (max 0 (Z.to_int bound)) Z.of_int
