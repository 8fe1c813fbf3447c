(* Reads the lines of a trace. docs/model.md has the format. *)

module S = Specification

exception Bad_line of string

type step =
  | Nothing
  | Region of S.region
  | Boot of S.platform
  | Call of S.call
  | Walk of { space : Z.t; address : Z.t }
  | Probe of { access : string; cpu : Z.t; address : Z.t }
  | Show_state
  | Show_tables
  | Show_owners

let line_limit = 4096
let text characters = String.of_seq (List.to_seq characters)
let refuse format = Printf.ksprintf (fun cause -> raise (Bad_line cause)) format
let named pairs = List.map (fun (name, value) -> (text name, value)) pairs
let constants = named S.constants
let hypercalls = List.map (fun (row : S.hypercall) -> (text row.name, row)) S.hypercalls
let parameter_names (row : S.hypercall) = List.map fst (named row.parameters)
let register_names = [ "argument0"; "argument1"; "argument2"; "argument3" ]

(* A row's own names for the first registers, then the general ones for those that it ignores. *)
let argument_names row =
  let own = parameter_names row in
  own @ List.filteri (fun position _ -> position >= List.length own) register_names

(* None at the end of the input. A line that is too long is refused without being read in full. *)
let read_line channel =
  let line = Buffer.create 128 in
  let rec continue () =
    match input_char channel with
    | '\n' -> Some (Buffer.contents line)
    | _ when Buffer.length line = line_limit -> refuse "the line is longer than %d bytes" line_limit
    | character ->
        Buffer.add_char line character;
        continue ()
    | exception End_of_file -> if Buffer.length line = 0 then None else Some (Buffer.contents line)
  in
  continue ()

let words_of line =
  List.hd (String.split_on_char '#' line)
  |> String.map (function '\t' | '\r' -> ' ' | other -> other)
  |> String.split_on_char ' '
  |> List.filter (fun word -> word <> "")

let after prefix word = String.sub word prefix (String.length word - prefix)
let is_decimal digit = '0' <= digit && digit <= '9'
let is_hexadecimal digit = is_decimal digit || String.contains "abcdefABCDEF" digit
let consists_of test digits = digits <> "" && String.for_all test digits

let number_of word =
  if consists_of is_decimal word then Some (Z.of_string_base 10 word)
  else if String.starts_with ~prefix:"0x" word && consists_of is_hexadecimal (after 2 word) then
    Some (Z.of_string_base 16 (after 2 word))
  else List.assoc_opt word constants

let field_of word =
  match String.index_opt word '=' with
  | None -> refuse "%S is not of the form NAME=VALUE" word
  | Some position -> (
      let name = String.sub word 0 position in
      let value = after (position + 1) word in
      match number_of value with
      | None -> refuse "%S is neither a number nor a constant" value
      | Some number when Z.geq number S.word_limit -> refuse "%s does not fit in 64 bits" value
      | Some number -> (name, number))

(* Checks a line's fields against the names that it takes, and returns a look-up. *)
let fields_of verb ~required ~optional words =
  let add fields word =
    let name, value = field_of word in
    if not (List.mem name required || List.mem name optional) then
      refuse "%s has no field %S; it has %s" verb name (String.concat ", " (required @ optional));
    if List.mem_assoc name fields then refuse "%s is given twice" name;
    (name, value) :: fields
  in
  let fields = List.fold_left add [] words in
  let insist name = if not (List.mem_assoc name fields) then refuse "%s needs %s=" verb name in
  List.iter insist required;
  fun ?(default = Z.zero) name -> Option.value (List.assoc_opt name fields) ~default

let bounded name limit value =
  if Z.geq value limit then refuse "%s must be below %s" name (Z.to_string limit);
  value

let region words =
  let field = fields_of "region" ~required:[ "base"; "length"; "type" ] ~optional:[] words in
  Region { region_base = field "base"; region_length = field "length"; region_type = field "type" }

let boot regions words =
  let required = [ "table_base"; "hypervisor_first"; "hypervisor_end" ] in
  let optional = [ "nested_format"; "dma_format"; "channels"; "region_count" ] in
  let field = fields_of "boot" ~required ~optional words in
  let map = Array.of_list regions in
  let size = Z.of_int (Array.length map) in
  let empty : S.region = { region_base = Z.zero; region_length = Z.zero; region_type = Z.zero } in
  Boot
    {
      table_base = field "table_base";
      nested_format = field ~default:S.format_npt "nested_format";
      dma_format = field ~default:S.format_amd_vi "dma_format";
      channels = field "channels";
      hypervisor_first = field "hypervisor_first";
      hypervisor_end = field "hypervisor_end";
      region_count = field ~default:size "region_count";
      region_at = (fun index -> if Z.lt index size then map.(Z.to_int index) else empty);
    }

let call verb ~required ~registers ~number words =
  let ignored = List.filter (fun name -> not (List.mem name required)) registers in
  let field = fields_of verb ~required ~optional:([ "cpu"; "ring"; "time" ] @ ignored) words in
  let argument position = field (List.nth registers position) in
  Call
    {
      call_cpu = bounded "cpu" S.cpu_count (field "cpu");
      call_privilege = field "ring";
      call_time = field "time";
      call_number = (match number with Some known -> known | None -> field "number");
      argument0 = argument 0;
      argument1 = argument 1;
      argument2 = argument 2;
      argument3 = argument 3;
    }

let walk words =
  let field = fields_of "walk" ~required:[ "space"; "address" ] ~optional:[] words in
  Walk { space = bounded "space" S.space_count (field "space"); address = field "address" }

let probe access words =
  let field = fields_of access ~required:[ "address" ] ~optional:[ "cpu" ] words in
  Probe { access; cpu = bounded "cpu" S.cpu_count (field "cpu"); address = field "address" }

(* [regions] are those of the earlier lines, newest first. *)
let parse regions line =
  match words_of line with
  | [] -> Nothing
  | verb :: words when List.mem_assoc verb hypercalls ->
      let row = List.assoc verb hypercalls in
      call verb words ~required:(parameter_names row) ~registers:(argument_names row)
        ~number:(Some row.number)
  | "call" :: words ->
      call "call" words ~required:[ "number" ] ~registers:register_names ~number:None
  | "region" :: words -> region words
  | "boot" :: words -> boot (List.rev regions) words
  | "walk" :: words -> walk words
  | (("read" | "write") as access) :: words -> probe access words
  | [ "show"; "state" ] -> Show_state
  | [ "show"; "tables" ] -> Show_tables
  | [ "show"; "owners" ] -> Show_owners
  | "show" :: _ -> refuse "show takes one of state, tables and owners"
  | verb :: _ -> refuse "%S is neither a hypercall nor a command (see --interface)" verb
