"""Plant models from logs. `fnc.training.identification.identifying.identify_tables` is the way in.

Nothing is imported here, so that `fnc.training.identification.options` stays light.
"""
