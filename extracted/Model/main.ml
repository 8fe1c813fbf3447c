(* The amphibox-model command. Every decision is Specification's, which is extracted from Coq. *)

module S = Specification

let usage =
  {|usage: amphibox-model [--brief | --porcelain] [--] TRACE
       amphibox-model --interface

Replays a trace of hypercalls on the specification. TRACE is a file, or - for standard input.

  --brief      print the state only where the trace says `show state`
  --porcelain  print one line of numbers for each line of the trace
  --interface  list the hypercalls, effects and constants
|}

let status_bad_trace = 1
let status_bad_usage = 2

type style = Full | Brief | Numbers

type machine =
  | Off of S.region list (* newest first *)
  | Booted of S.platform * S.state

let print style verb question ~numbers ~readable =
  if style = Numbers then Porcelain.line verb question (numbers ()) else readable ()

let print_outcome style verb question result ~then_show =
  print style verb question
    ~numbers:(fun () -> Porcelain.outcome result)
    ~readable:(fun () ->
      Readable.outcome result;
      match result with
      | Done (next, _) when style = Full -> then_show next
      | _ -> ())

let print_runs style verb runs show =
  print style verb [] ~numbers:(fun () -> Porcelain.runs runs) ~readable:(fun () -> show runs)

let print_translation style verb question space physical =
  print style verb question
    ~numbers:(fun () -> Option.to_list physical)
    ~readable:(fun () -> Readable.translation space physical)

let inspect style platform state : Trace.step -> unit = function
  | Walk { space; address } ->
      S.translate platform state space false address
      |> print_translation style "walk" [ space; address ] space
  | Probe { access; cpu; address } ->
      let space = S.space_of_cpu state cpu in
      S.translate platform state space (access = "write") address
      |> print_translation style access [ cpu; address ] space
  | Show_tables -> print_runs style "tables" (Runs.tables platform state) Readable.tables
  | Show_owners -> print_runs style "owners" (Runs.owners state) Readable.owners
  | _ ->
      print style "state" []
        ~numbers:(fun () -> Porcelain.domains state)
        ~readable:(fun () -> Readable.state state)

let advance style machine (step : Trace.step) =
  let acknowledge verb words = print style verb words ~numbers:(fun () -> []) ~readable:ignore in
  match (machine, step) with
  | _, Nothing ->
      acknowledge "nothing" [];
      machine
  | Off regions, Region region ->
      acknowledge "region" [ region.region_base; region.region_length; region.region_type ];
      Off (region :: regions)
  | Off _, Boot platform -> (
      let result = S.boot platform in
      print_outcome style "boot" (S.boot_arguments platform) result ~then_show:(fun first ->
          Readable.owners (Runs.owners first));
      match result with
      | Done (first, _) -> Booted (platform, first)
      | Refused _ -> machine)
  | Off _, _ -> Trace.refuse "the monitor has not booted: a `boot` line must succeed first"
  | Booted _, (Region _ | Boot _) -> Trace.refuse "the monitor has booted already"
  | Booted (platform, state), Call call ->
      let result = S.specification platform state call in
      print_outcome style "call" (S.words_of_call call) result ~then_show:Readable.state;
      Booted (platform, S.state_after state result)
  | Booted (platform, state), _ ->
      inspect style platform state step;
      machine

let perform style machine number line =
  let step = Trace.parse (match machine with Off regions -> regions | Booted _ -> []) line in
  (match step with
  | Nothing -> ()
  | _ when style = Numbers -> ()
  | _ -> Printf.printf "%d: %s\n" number (String.concat " " (Trace.words_of line)));
  let next = advance style machine step in
  flush stdout;
  next

(* Someone who types at a terminal keeps the state after a mistake. *)
let replay style name channel =
  let forgiving = Unix.isatty (Unix.descr_of_in_channel channel) in
  let rec from number machine =
    match Option.map (perform style machine number) (Trace.read_line channel) with
    | None -> ()
    | Some next -> from (number + 1) next
    | exception Trace.Bad_line cause ->
        flush stdout;
        Printf.eprintf "amphibox-model: %s:%d: %s\n%!" name number cause;
        if forgiving then from (number + 1) machine else exit status_bad_trace
  in
  from 1 (Off [])

let replay_file style = function
  | "-" -> replay style "standard input" stdin
  | path when Sys.file_exists path && Sys.is_directory path ->
      raise (Sys_error (path ^ ": Is a directory"))
  | path -> replay style path (open_in_bin path)

let rec run style = function
  | [ ("--help" | "-h") ] -> print_string usage
  | [ "--interface" ] -> Porcelain.interface ()
  | "--brief" :: rest -> run Brief rest
  | "--porcelain" :: rest -> run Numbers rest
  | [ "--"; path ] -> replay_file style path
  | [ path ] when path = "-" || not (String.starts_with ~prefix:"-" path) -> replay_file style path
  | _ ->
      prerr_string usage;
      exit status_bad_usage

let () =
  try run Full (List.tl (Array.to_list Sys.argv))
  with Sys_error cause ->
    Printf.eprintf "amphibox-model: %s\n" cause;
    exit status_bad_trace
