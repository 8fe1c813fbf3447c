(* Writes the files that Generate.v lists under the folder given, and prints their paths. *)

let text characters = String.of_seq (List.to_seq characters)

let rec make_folder path =
  if not (Sys.file_exists path) then begin
    make_folder (Filename.dirname path);
    Sys.mkdir path 0o755
  end

let write root (path, lines) =
  let target = Filename.concat root (text path) in
  make_folder (Filename.dirname target);
  let channel = open_out_bin target in
  List.iter (fun line -> output_string channel (text line ^ "\n")) lines;
  close_out channel;
  print_endline (text path)

let () = List.iter (write Sys.argv.(1)) Generated.generated_files
