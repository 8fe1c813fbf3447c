(* Long arrays of words, as runs in which each word exceeds the last by a fixed stride. *)

module S = Specification

type run = { start : int; count : int; first : Z.t; stride : Z.t }

let single start first = { start; count = 1; first; stride = Z.zero }
let last run = Z.add run.first (Z.mul run.stride (Z.of_int (run.count - 1)))

(* A run begins only where [may_stride] allows its stride. *)
let of_words ~may_stride size word_at =
  let rec from index finished run =
    if index = size then List.rev (run :: finished)
    else
      let word = word_at index in
      let stride = Z.sub word (last run) in
      if (run.count = 1 && may_stride stride) || Z.equal stride run.stride then
        from (index + 1) finished { run with count = run.count + 1; stride }
      else from (index + 1) (run :: finished) (single index word)
  in
  from 1 [] (single 0 (word_at 0))

let entries = Z.to_int S.table_entries

let tables platform state =
  let mapping = S.mapping_of platform state in
  let may_stride stride = List.exists (Z.equal stride) [ S.table_size; S.frame_size ] in
  of_words ~may_stride (Z.to_int S.table_count * entries) (fun index ->
      S.table_word platform mapping (Z.of_int (index / entries)) (Z.of_int (index mod entries)))

let owners (state : S.state) =
  of_words ~may_stride:(fun _ -> false) (Z.to_int S.frame_count) (fun frame ->
      S.owner_code (state.owner_of (Z.of_int frame)))
