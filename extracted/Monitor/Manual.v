(** docs/hypercalls.md, from the list of hypercalls and the comments of their programs. *)

From Amphibox.Extracted Require Import Monitor.Files.

Local Open Scope string_scope.
Local Infix "+++" := List.app (at level 60, right associativity).

Definition code (text : string) : string := "`" ++ text ++ "`".

Definition table_row (cells : list string) : string := "| " ++ join " | " cells ++ " |".

Definition table (headings : list string) (body : list (list string)) : list string :=
  map table_row (headings :: map (fun _ => "---") headings :: body) +++ [""].

Definition error_prefix := "AMPHIBOX_ERROR_".

(** The errors that a program can return, in the order in which it checks. *)
Definition refusals (handler : function) : list string :=
  map (fun label => substring (String.length error_prefix) (String.length label) label)
      (filter (String.prefix error_prefix) (map fst (distinct fst (function_constants handler)))).

Definition hypercall_row (entry : hypercall * function) : list string :=
  let '(h, handler) := entry in
  [decimal (number h);
   code (name h ++ "(" ++ join ", " (map fst (parameters h)) ++ ")");
   match behaviour_of h with ByOs _ => "OS" | ByDomain _ => "domain" end;
   function_comment handler;
   join ", " (map code (refusals handler))].

Definition manual : list string :=
  ["# Hypercalls"; "";
   "<!-- Generated from extracted/Monitor/Manual.v by `make generate`: do not edit. -->"; "";
   "[spec/Monitor/Hypercalls.v](../spec/Monitor/Hypercalls.v) defines each call, and";
   "[hypercalls.h](../extracted/c/hypercalls.h) has the numbers for C. [hypervisor.md](hypervisor.md#hypercalls)";
   "gives the registers, and [adding-a-hypercall.md](adding-a-hypercall.md) shows how to add a call."; "";
   "A *frame* is the number of 2 MiB of physical memory, and a *page* the number of 2 MiB of a domain's";
   "guest-physical memory. Programs and components are *sandboxes*, whose frames are private. A *jail*";
   "borrows frames that the OS can still see. A buffer lies within one frame or page."; "";
   "## The calls"; "";
   "A refused call changes nothing. Any call gives `NOT_PRIVILEGED` outside ring 0, and `WRONG_CALLER`";
   "from the other kind of guest. Another number gives `UNKNOWN_CALL`."; ""] +++
  table ["Number"; "Call"; "By"; "Does"; "Refusals"]
        (map hypercall_row (combine hypercalls handlers)) +++
  ["## A domain's life"; ""; "```";
   "Free --create--> Building --launch--> Ready --run--> Running --stop--> Stopped --destroy--> Free";
   "                   load                               grant              reclaim"; "```"; "";
   "`stop` also ends a domain that is `Building` or `Ready`."; "";
   "## How `run` returns"; ""] +++
  table ["RDI"; "RSI"; "RDX"; "RCX"]
        [["`EXIT_REQUEST`"; "slot"; "length"; "capacity"];
         ["`EXIT_RELEASED`"; "page"; "0"; "0"];
         ["`EXIT_YIELDED`"; "code"; "detail"; "the vCPU's deadline, or 0"]] +++
  ["A vCPU that made a request goes on at the next `run`, answered or not."; "";
   "## The measurement"; "";
   "It is the hash of these bytes, where a word is 8 bytes, little-endian:"; ""] +++
  table ["Call"; "Appends"]
        [["`create`"; "the words kind and debug"];
         ["`load`"; "the words `RECORD_LOAD` and page, then the frame's 2 MiB"];
         ["`launch`"; "the words `RECORD_LAUNCH`, entry and vcpus"]] +++
  ["## Limits"; ""] +++
  removelast (table ["What"; "At most"]
        [["frames"; decimal frame_count]; ["CPUs"; decimal cpu_count];
         ["regions in the memory map"; decimal region_limit]; ["domains"; decimal domain_count];
         ["pages in a domain"; decimal page_count]; ["vCPUs in a domain"; decimal vcpu_count];
         ["outstanding requests in a domain"; decimal slot_count]]).

Definition files : list (string * list string) := [("docs/hypercalls.md", manual)].
