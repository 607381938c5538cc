_target_: mesobench.methods.edgewise.fdr.FDR
significance: ${alpha}
