_target_: mesobench.methods.edgewise.nbs.NBS
