(** The programs of a domain's hypercalls refine their specifications. *)

From Amphibox.Proofs Require Export Refinement.Handler.

Lemma request_refines : refines (row "request") hypercall_request.
Proof. start request. follow. Qed.

Lemma yield_refines : refines (row "yield") hypercall_yield.
Proof. start yield. follow. Qed.

Lemma release_refines : refines (row "release") hypercall_release.
Proof. start release. follow. Qed.

Lemma set_timer_refines : refines (row "set_timer") hypercall_set_timer.
Proof. start set_timer. follow. Qed.

Lemma flush_refines : refines (row "flush") hypercall_flush.
Proof. start flush. follow. Qed.

Lemma exchange_refines : refines (row "exchange") hypercall_exchange.
Proof. start exchange. follow. Qed.
