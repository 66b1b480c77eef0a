"""The back ends that enforce a confinement, behind the one interface in `backend`."""
