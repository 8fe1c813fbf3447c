(** The table that leads from a descriptor to a handle, and from that to a route.

    An entry is twice the handle's distance below [NO_HANDLE], plus the flag. So a table of zeros
    has no descriptor open. *)

From Amphibox.Extracted Require Export Routes.Matcher.

Local Open Scope string_scope.
Local Open Scope program_scope.

Definition NO_DESCRIPTOR := Constant "NO_DESCRIPTOR" descriptor_limit.
Definition NO_HANDLE := Constant "NO_HANDLE" handle_limit.
Definition ROUTE_INSIDE := Constant "ROUTE_INSIDE" route_inside.
Definition ROUTE_BACKING := Constant "ROUTE_BACKING" route_backing.
Definition ROUTE_FORWARDED := Constant "ROUTE_FORWARDED" route_forwarded.

Definition public_constants : list expression :=
  [NO_DESCRIPTOR; NO_HANDLE; ROUTE_INSIDE; ROUTE_BACKING; ROUTE_FORWARDED] ++ matcher_constants.

Definition table_handle :=
  Procedure "table_handle" "The handle that a descriptor names, or NO_HANDLE."
  ["descriptor"] (
  refuse NO_HANDLE if "descriptor" >= NO_DESCRIPTOR;;
  Return (NO_HANDLE - Entries.["descriptor"] / 2)).

Definition table_flag := Procedure "table_flag" "1 if a descriptor closes on execve, and else 0."
  ["descriptor"] (
  refuse 0 if "descriptor" >= NO_DESCRIPTOR;;
  Return (Entries.["descriptor"] mod 2)).

Definition table_search := Procedure "table_search"
  "The first descriptor from lowest on that is open, if open is not 0, or else free. NO_DESCRIPTOR if there is none."
  ["lowest"; "open"] (
  refuse NO_DESCRIPTOR if "lowest" >= NO_DESCRIPTOR;;
  each "step" under NO_DESCRIPTOR - "lowest" do
    const "entry" := Entries.["lowest" + "step"];;
    when ("open" != 0 /\ "entry" >= 2) \/
    ("open" == 0 /\ "entry" < 2) do Return ("lowest" + "step") end
  end;;
  Return NO_DESCRIPTOR).

Definition table_bind := Procedure "table_bind"
  "Makes a descriptor name a handle, or closes it if that is NO_HANDLE. Returns the handle that it named before. Arguments out of range change nothing, nor does a backing handle."
  ["descriptor"; "handle"; "flag"] (
  refuse NO_HANDLE if "descriptor" >= NO_DESCRIPTOR \/ "handle" > NO_HANDLE \/ "flag" > 1;;
  refuse NO_HANDLE if "handle" != NO_HANDLE /\ Routes.["handle"] == ROUTE_BACKING;;
  const "old" <- table_handle ("descriptor");;
  when "old" != NO_HANDLE do set Namings.["old"] := Namings.["old"] - 1 end;;
  when "handle" != NO_HANDLE do set Namings.["handle"] := Namings.["handle"] + 1 end;;
  set Entries.["descriptor"] := 2 * (NO_HANDLE - "handle") + "flag";;
  Return "old").

Definition route_assign := Procedure "route_assign"
  "Gives a handle a route and returns 1, but only while no descriptor names it. Else returns 0."
  ["handle"; "route"] (
  refuse 0 if "handle" >= NO_HANDLE \/ Namings.["handle"] != 0;;
  set Routes.["handle"] := "route";;
  Return 1).

(** C can call [route_assign] only through the next three, none of which takes a route. *)

Definition route_open := Procedure "route_open"
  "Gives a handle the route that the rules give the first name. Returns 1, or 0 if a descriptor names the handle."
  ["handle"; "kind"; "size"] (
  const "route" <- rules_match ("kind", 0, "size");;
  when target "route" == TO_LINUX do
    const "done" <- route_assign ("handle", ROUTE_FORWARDED);;
    Return "done"
  end;;
  when target "route" == TO_BACKING do
    const "done" <- route_assign ("handle", ROUTE_BACKING);;
    Return "done"
  end;;
  const "done" <- route_assign ("handle", ROUTE_INSIDE);;
  Return "done").

Definition route_inherit := Procedure "route_inherit"
  "The same for a connection, which gets the route of its listener."
  ["handle"; "listener"] (
  refuse 0 if "listener" >= NO_HANDLE;;
  const "done" <- route_assign ("handle", Routes.["listener"]);;
  Return "done").

Definition route_release := Procedure "route_release"
  "The same for a file that is closed or has no name, which is inside."
  ["handle"] (
  const "done" <- route_assign ("handle", ROUTE_INSIDE);;
  Return "done").
