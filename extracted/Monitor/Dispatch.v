(** The monitor's entry point, built from the specification's list of hypercalls. *)

From Amphibox.Spec Require Export Monitor.Interface.
From Amphibox.Extracted Require Export Language.Text Monitor.DomainCalls.

Local Open Scope string_scope.

(** One program for each row of [hypercalls], in the same order. *)
Definition handlers : list function :=
  [hypercall_create; hypercall_load; hypercall_launch; hypercall_grant; hypercall_lend;
   hypercall_run; hypercall_reply; hypercall_interrupt; hypercall_stop; hypercall_reclaim;
   hypercall_destroy; hypercall_request; hypercall_yield; hypercall_release; hypercall_set_timer;
   hypercall_flush; hypercall_exchange; hypercall_answer].

Definition number_constant (h : hypercall) : expression :=
  public ("CALL_" ++ upper_case (name h)) (number h).

(** A handler gets the CPU and the time if it names them, and the guest's arguments in order. *)
Fixpoint handler_arguments (formals unused : list string) : list expression :=
  match formals with
  | [] => []
  | formal :: rest =>
      if member formal ["cpu"; "now"]
      then Local formal :: handler_arguments rest unused
      else Local (hd "" unused) :: handler_arguments rest (tl unused)
  end.

Definition guest_arguments := ["argument0"; "argument1"; "argument2"; "argument3"].

Definition entry_formals := (["cpu"; "privilege"; "now"; "number"] ++ guest_arguments)%list.

Local Open Scope program_scope.

Definition dispatch_case (h : hypercall) (handler : function) : statement :=
  refuse WRONG_CALLER if
    match behaviour_of h with
    | ByOs _ => CpuDomain.["cpu"] != NO_DOMAIN
    | ByDomain _ => CpuDomain.["cpu"] >= NO_DOMAIN
    end;;
  BindCall "status" handler (handler_arguments (function_formals handler) guest_arguments)
    (Return "status").

Fixpoint dispatch_cases (rows : list hypercall) (programs : list function) : statement :=
  match rows, programs with
  | h :: rows, handler :: programs =>
      when "number" == number_constant h do dispatch_case h handler end;;
      dispatch_cases rows programs
  | _, _ => Return UNKNOWN_CALL
  end.

Definition monitor_hypercall := Procedure "monitor_hypercall"
  "Performs a hypercall and returns its status. Only one CPU may be in it at a time. The CPU's number is below AMPHIBOX_CPU_COUNT, privilege is the caller's ring, and now is a clock that no guest can set."
  entry_formals (
  refuse NOT_PRIVILEGED if "privilege" != 0;;
  dispatch_cases hypercalls handlers).
