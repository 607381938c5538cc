_target_: mesobench.methods.communities.kernel.Kernel
