from fnc.models.kinds import StaticModel as StaticModel
