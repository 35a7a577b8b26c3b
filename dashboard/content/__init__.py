"""From numbers to sentences, tables, cards, figures, scenes, exhibits and the lesson."""
