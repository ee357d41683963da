"""The bronze layer: raw input, stored unchanged in segments."""
