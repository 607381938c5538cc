_target_: mesobench.methods.edgewise.aspu.ASPU
