"""The viewer and mask editor."""
