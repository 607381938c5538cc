title: Type I error under hard nulls
description: >-
  Subjects are drawn at random from your cohort (data.*), or else from a synthetic one of 48 nodes
  in six modules, 20 per group unless the column says otherwise. The confounder differs by one standard
  deviation between the groups and moves edges by about as much; three sites hold the controls as
  3:2:1 and the cases as 1:2:3, and move edges by about one standard deviation. Methods are given
  the confounder as a covariate and the sites as blocks. Heavy tails are those of a multivariate t
  with 3 degrees of freedom. Where a method can, it stops permuting at 50 exceedances, which changes
  no decision at 0.05 or 0.01. Contrast keeps each subject's strongest 10% of edges in place of
  running SCOLA.
replicates: 1000
levels: [0.01]
simulator: {name: plasmode, effect: none, n_nodes: 48, n_per_group: 20}
scenarios:
  data:
    random labels: {}
    8 per group: {n_per_group: 8}
    32 + 8: {n_per_group: [32, 8]}
    confounder: {confounding: 1}
    sites: {site_effect: 1}
    heavy tails: {tail_df: 3}
    unequal variances: {sd_ratio: 2}
    unequal variances, 32 + 8: {sd_ratio: 2, n_per_group: [32, 8]}
methods:
  method:
    nbs: {name: nbs, stop_after: 50}
    tfnbs: {name: tfnbs, stop_after: 50}
    cnbs: {name: cnbs, stop_after: 50}
    max_t: {name: max_t, stop_after: 50}
    fdr: {name: fdr, stop_after: 50}
    mdmr: {name: mdmr, stop_after: 50}
    aspu: {name: aspu}
    aspuw: {name: aspuw}
    kpgd: {name: kpgd, stop_after: 50}
    kernel: {name: kernel, stop_after: 50}
    contrast: {name: contrast, sparsify: density, stop_after: 50}
not_null:
  - {data: [unequal variances, "unequal variances, 32 + 8"], method: [kernel, contrast]}
tables:
  - name: level
    title: Type I error at alpha (0.05 by default)
    where: {data: &exact [random labels, 8 per group, 32 + 8, confounder, sites, heavy tails]}
    rows: [method]
    columns: [{by: [data]}]
  - name: level_0_01
    title: Type I error at 0.01
    where: {data: *exact}
    rows: [method]
    columns: [{by: [data], measure: rejection_at_0.01}]
  - name: unequal_variances
    title: Rejections when the cases' standard deviation is twice the controls'
    note: >-
      This is a null only for tests of mean edge differences. Noisier networks have other
      communities and other strongest edges, so kernel and contrast test a hypothesis that is false
      here, and their rejections are not errors.
    where: {data: [unequal variances, "unequal variances, 32 + 8"]}
    rows: [method]
    columns:
      - {by: [data], label: at alpha}
      - {by: [data], label: at 0.01, measure: rejection_at_0.01}
