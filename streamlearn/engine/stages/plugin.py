"""The loss and the mirror map as the stages see them: symbols, which the linker fills in."""

from streamlearn.compiler.calls import condition, foreign, lifted

loss_value = lifted("loss_value")
loss_gradient = lifted("loss_gradient")
loss_probability = lifted("loss_probability")
score_lanes = foreign("score_lanes")

to_primal = lifted("mirror_to_primal", results=2)
to_dual = lifted("mirror_to_dual")
slope = lifted("mirror_slope")
normalise = lifted("mirror_normalise", results=2)
unit = lifted("mirror_unit")
step = foreign("mirror_step")
start = foreign("mirror_start")

has_link = condition("mirror_has_link")
has_normaliser = condition("mirror_has_normaliser")
has_radius = condition("mirror_has_radius")
has_unit = condition("mirror_has_unit")
is_signed = condition("mirror_is_signed")
blends = condition("mirror_blends")
norm_is_per_feature = condition("norm_is_per_feature")
norm_is_euclidean = condition("norm_is_euclidean")
norm_is_maximum = condition("norm_is_maximum")
