(** A channel is told which domain is calling, as the ledger allows no other [Send] or [Receive]. *)

From Amphibox.Proofs Require Export Monitor.Safety.
From Amphibox.Spec Require Guarantees.

Lemma disciplined_names_caller p s c who next effects : forall g,
  disciplined p s c who next g effects -> Forall (Guarantees.sent_by who) effects.
Proof.
  induction effects as [| e rest rest_named]; [constructor |].
  intros g (g' & permitted & later). constructor; [| exact (rest_named g' later)].
  destruct permitted; cbn [Guarantees.sent_by map_page]; tauto.
Qed.
