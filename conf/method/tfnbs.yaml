_target_: mesobench.methods.edgewise.tfnbs.TFNBS
significance: ${alpha}
