"""Running commands: policy, jobs and the sandbox back ends."""
