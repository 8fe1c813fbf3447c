(* The output for programs: one line for each line of the trace, all numbers in decimal. *)

module S = Specification

let numbers = List.iter (fun value -> print_string (" " ^ Z.to_string value))

let line verb question answer =
  print_string verb;
  numbers question;
  print_string " =";
  numbers answer;
  print_char '\n'

let outcome result = S.status_of result :: List.concat_map S.trace_record (S.effects_of result)
let runs = List.concat_map (fun (run : Runs.run) -> [ Z.of_int run.count; run.first; run.stride ])

(* The number, phase and kind of each domain that is not free. *)
let domains (state : S.state) =
  Containers.below S.domain_count
  |> List.concat_map (fun number ->
         match state.domain_of number with
         | { phase_of = Free; _ } -> []
         | record -> [ number; S.phase_code record.phase_of; record.kind_of ])

let hypercall (name, (row : S.hypercall)) =
  let caller = match row.behaviour_of with ByOs _ -> "os" | ByDomain _ -> "domain" in
  Printf.printf "hypercall %s %s %s" name (Z.to_string row.number) caller;
  Trace.named row.parameters
  |> List.iter (fun (field, sort) -> Printf.printf " %s:%s" field (Trace.text (S.sort_name sort)));
  print_char '\n'

let interface () =
  let entry kind (name, value) = Printf.printf "%s %s %s\n" kind name (Z.to_string value) in
  List.iter hypercall Trace.hypercalls;
  List.iter (entry "effect") (Trace.named S.effect_kinds);
  List.iter (entry "constant") Trace.constants
