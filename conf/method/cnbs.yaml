_target_: mesobench.methods.edgewise.cnbs.CNBS
