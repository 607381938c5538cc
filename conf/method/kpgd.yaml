_target_: mesobench.methods.kpgd.method.KPGD
significance: ${alpha}
