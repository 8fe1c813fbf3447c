(** The programs that write page tables and move frames. They implement [Spec.Monitor.Tables]. *)

From Amphibox.Extracted Require Export Monitor.Names.

Local Open Scope string_scope.
Local Open Scope program_scope.

Definition space_format := Procedure "space_format"
  "The format of a space's page tables."
  ["space"] (
  when "space" == SPACE_DMA do Return (value_of DmaFormat) end;;
  Return (value_of NestedFormat)).

Definition link_bits := Procedure "link_flags"
  "The flags of an entry that leads to a table of the given level."
  ["format"; "next_level"] (
  when "format" == FORMAT_NPT do Return NPT_LINK end;;
  when "format" == FORMAT_EPT do Return EPT_LINK end;;
  when "format" == FORMAT_AMD_VI do Return (AMD_VI_LINK + "next_level" * AMD_VI_NEXT_LEVEL) end;;
  Return VT_D_LINK).

Definition leaf_bits := Procedure "leaf_flags"
  "The flags of an entry that maps a frame."
  ["format"] (
  when "format" == FORMAT_NPT do Return NPT_LEAF end;;
  when "format" == FORMAT_EPT do Return EPT_LEAF end;;
  when "format" == FORMAT_AMD_VI do Return AMD_VI_LEAF end;;
  Return VT_D_LEAF).

Definition space_directories := Procedure "space_directories"
  "The number of a space's first directory."
  ["space"] (
  when "space" < SPACE_FIRST_DOMAIN do
    Return (FIRST_OS_DIRECTORY + "space" * OS_DIRECTORIES)
  end;;
  Return (FIRST_DOMAIN_DIRECTORY + ("space" - SPACE_FIRST_DOMAIN) * DOMAIN_DIRECTORIES)).

Definition map_frame := Procedure "map_frame"
  "Maps a page of a space to a frame."
  ["space"; "page"; "frame"] (
  const "first" <- space_directories ("space");;
  const "format" <- space_format ("space");;
  const "flags" <- leaf_bits ("format");;
  set PageTables.["first" + "page" / TABLE_ENTRIES, "page" mod TABLE_ENTRIES] :=
    "frame" * FRAME_SIZE + "flags").

Definition clear_page := Procedure "clear_page"
  "Leaves a page of a space unmapped."
  ["space"; "page"] (
  const "first" <- space_directories ("space");;
  set PageTables.["first" + "page" / TABLE_ENTRIES, "page" mod TABLE_ENTRIES] := 0).

Definition redirect_os := Procedure "redirect_os"
  "From here on, the OS and its devices find the target where they look for the frame."
  ["frame"; "target"] (
  call map_frame (SPACE_OS, "frame", "target");;
  call map_frame (SPACE_DMA, "frame", "target");;
  perform DoFlush (SPACE_OS);;
  perform DoFlush (SPACE_DMA)).

Definition attach_frame := Procedure "attach_frame"
  "Puts a frame at a page of a domain."
  ["domain"; "page"; "frame"] (
  set FrameAt.["domain", "page"] := "frame";;
  call map_frame (SPACE_FIRST_DOMAIN + "domain", "page", "frame")).

Definition detach_page := Procedure "detach_page"
  "From here on, no CPU reaches the frame that was at a page of a domain."
  ["domain"; "page"] (
  set FrameAt.["domain", "page"] := NO_FRAME;;
  call clear_page (SPACE_FIRST_DOMAIN + "domain", "page");;
  perform DoFlush (SPACE_FIRST_DOMAIN + "domain")).

Definition return_private_frame := Procedure "return_private_frame"
  "Takes a frame from a sandbox, zeroes it, and only then shows it to the OS."
  ["domain"; "page"; "frame"] (
  call detach_page ("domain", "page");;
  perform DoZero ("frame");;
  set FrameOwner.["frame"] := OWNER_OS;;
  call redirect_os ("frame", "frame")).
