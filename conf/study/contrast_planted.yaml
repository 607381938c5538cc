title: Contrast subgraphs on planted node sets
description: >-
  Sparse graphs of 90 nodes with one hyper- and one hypo-connected node set. P-values are
  sequential: permutation stops at 50 exceedances, where p is sure to be above 0.05, so every
  decision is that of all 999 permutations. The slower SDP route is run at 30 per group only.
replicates: 100
simulator: {name: planted_graphs}
scenarios:
  groups:
    15 + 15: {n_per_group: 15}
    30 + 30: {n_per_group: 30}
    60 + 60: {n_per_group: 60}
    45 + 15: {n_per_group: [45, 15]}
  effect: [0, 0.1, 0.15, 0.2, 0.3]
method: {name: contrast, stop_after: 50}
methods:
  solver: [tabu, sdp]
skip:
  - {solver: sdp, groups: [15 + 15, 60 + 60, 45 + 15]}
  - {solver: sdp, effect: [0.1, 0.3]}
curves:
  - {x: effect, where: {solver: tabu}}
  - {x: effect, where: {solver: tabu}, measure: node_recall}
example: {groups: 30 + 30, effect: 0.3, solver: tabu}
tables:
  - name: results
    title: Power, node recovery and time, by solver
    note: At effect 0 the rejection rate is the type I error.
    per: solver
    rows: [groups, effect]
    columns:
      - {label: Rejection rate}
      - {label: Node precision, measure: node_precision}
      - {label: Node recall, measure: node_recall}
      - {label: Seconds, measure: seconds}
  - name: u_test
    title: Type I error of the permutation test and of the paper's U-test
    note: The U-test is circular, as it tests the subgraph on the subjects that chose it.
    where: {effect: 0}
    rows: [solver, groups]
    columns:
      - {label: Permutation test}
      - {label: U-test, measure: u_test_rejection}
