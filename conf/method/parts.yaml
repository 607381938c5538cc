_target_: mesobench.methods.kpgd.parts_method.PartsSearch
